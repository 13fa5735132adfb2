"""Estimates what tokens cost, from the list prices that come with the `genai-prices` package. Nothing is fetched."""

import threading
from functools import cache

from loki.contract.session import Usage
from loki.providers.base import Failed, Failure, FailureKind, Turn

_SECONDS_FOR_AGENTS_TO_START = 0.3


@cache
def load_soon() -> None:
    """Load the prices in a thread, while the first agents wait for their models. That takes a tenth of a second."""
    timer = threading.Timer(_SECONDS_FOR_AGENTS_TO_START, priced, ("", Usage()))
    timer.daemon = True
    timer.start()


def priced(model: str, tokens: Usage, cache_writes: int = 0) -> Usage:
    """The tokens of one reply, with their cost if the model is known. `cache_writes` are part of the input."""
    import genai_prices  # see `load_soon`

    counts = genai_prices.Usage(
        input_tokens=tokens.input_tokens + tokens.cached_tokens,
        cache_read_tokens=tokens.cached_tokens,
        cache_write_tokens=cache_writes,
        output_tokens=tokens.output_tokens,
    )
    try:
        cost = float(genai_prices.calc_price(counts, model).total_price)
    except LookupError, ValueError:
        return tokens.model_copy(update={"unpriced_tokens": tokens.tokens})
    return tokens.model_copy(update={"cost_usd": cost, "estimated_usd": cost})


class Estimate:
    """Adds up a turn of a CLI that reports tokens but no cost, and holds it to its budget."""

    def __init__(self, turn: Turn) -> None:
        load_soon()
        self._turn = turn
        self._total = Usage()
        self._unknown_model: str | None = None

    def add(self, model: str, tokens: Usage) -> None:
        reply = priced(model, tokens)
        if reply.cost_usd is None:
            self._unknown_model = model
        self._total += reply
        self._turn.listener.spent(self._total)

    def expect(self, model: str) -> None:
        """Refuse, before its first request, a model with which the budget could not be kept."""
        if priced(model, Usage()).cost_usd is None:
            self._unknown_model = model
        self.keep_budget()

    def keep_budget(self) -> None:
        """End the turn if it may spend no more. Call this between steps, so that a final answer is not lost."""
        budget = self._turn.budget
        if budget is None:
            return
        if self._unknown_model is not None:
            message = f"A budget cannot be kept, since no price is known for the model `{self._unknown_model}`."
            fix = "Use `--max-tokens` instead, or get newer prices with `pip install -U genai-prices`."
            raise Failed(Failure(FailureKind.UNAVAILABLE, message, fix))
        if (self._total.cost_usd or 0) >= budget:
            raise Failed(Failure(FailureKind.BUDGET, f"The agent has spent its share of the budget, ${budget:.2f}."))
