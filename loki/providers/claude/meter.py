"""What one process of Claude Code has spent."""

from dataclasses import dataclass, field

from loki.contract.session import Usage
from loki.providers.prices import load_soon, priced
from loki.providers.wire import Json, amount, count, pick

# Fresh input, input written to the cache, input read from it, and output.
_REPLY_KEYS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_MODEL_KEYS = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens")


@dataclass
class _Reply:
    model: str
    counts: dict[str, int] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)


class Meter:
    """Tokens come with each reply, but their cost only with a result. Until then the cost is an estimate."""

    def __init__(self, resumed: bool) -> None:
        load_soon()
        self._settled = Usage()
        self._since_result = Usage()
        self._total = Usage()
        self._replies: dict[str, _Reply] = {}
        self._running_total = None if resumed else 0.0  # that of the CLI, which includes earlier processes

    def count(self, reply_id: str, model: str, reported: Json) -> Usage:
        """Take the counts of a reply, and return the total. Several events repeat them, some with stale values."""
        if reply_id not in self._replies:
            self._replies[reply_id] = _Reply(model)
        reply = self._replies[reply_id]
        counts = {key: max(reply.counts.get(key, 0), count(reported, key)) for key in _REPLY_KEYS}
        if counts != reply.counts:
            usage = priced(reply.model, _tokens(counts, _REPLY_KEYS), counts["cache_creation_input_tokens"])
            self._since_result = self._since_result - reply.usage + usage
            self._total = self._settled + self._since_result
            reply.counts = counts
            reply.usage = usage
        return self._total

    def settle(self, result: Json) -> Usage:
        """Put the figures of a result in place of the estimate, and return the total."""
        models = list(pick(dict, result, "model_usage_since_last_result").values())
        by_model = sum((_tokens(model, _MODEL_KEYS) for model in models), Usage())
        reports = [by_model, _tokens(result.get("usage"), _REPLY_KEYS), self._since_result]
        fullest = max(reports, key=lambda usage: usage.tokens)
        tokens = Usage(
            input_tokens=fullest.input_tokens,
            cached_tokens=fullest.cached_tokens,
            output_tokens=fullest.output_tokens,
        )

        total = amount(result, "total_cost_usd")
        if models:
            cost = sum(amount(model, "costUSD") or 0 for model in models)
            self._settled += tokens + Usage(cost_usd=cost)
        elif total is not None and self._running_total is not None:
            self._settled += tokens + Usage(cost_usd=max(total - self._running_total, 0))
        else:  # an older version, which gives no cost for the round alone
            unseen = tokens - self._since_result
            self._settled += self._since_result + Usage(
                input_tokens=unseen.input_tokens,
                cached_tokens=unseen.cached_tokens,
                output_tokens=unseen.output_tokens,
                unpriced_tokens=unseen.tokens,
            )

        self._running_total = total
        self._since_result = Usage()
        self._replies = {}
        self._total = self._settled
        return self._settled


def _tokens(report: object, keys: tuple[str, ...]) -> Usage:
    fresh, written, cached, output = (count(report, key) for key in keys)
    return Usage(input_tokens=fresh + written, cached_tokens=cached, output_tokens=output)
