"""Which providers a run uses, and who pays for each."""

import asyncio
from collections.abc import Awaitable, Callable

from loki import providers
from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.replies import ProviderHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.health.agents import candidates


async def choose_providers(
    settings: Settings, named: set[Provider], probe: Callable[[Provider], Awaitable[ProviderHealth]]
) -> tuple[list[Provider], list[str]]:
    """The providers in use, the main one first, and lines on who pays and what is off.

    An unready fallback leaves the settings.
    """
    reviewer = settings.reviewer if settings.review else None
    needed = sorted({*named, *filter(None, [settings.provider, reviewer])})
    probes = [probe(each) for each in sorted({*needed, *settings.fallback})]
    found = {each.provider: each for each in await asyncio.gather(*probes)}

    async def first_ready() -> Provider:
        for candidate in candidates(settings):
            if candidate not in found:
                found[candidate] = await probe(candidate)
            if found[candidate].ready:
                return candidate
        raise _none_ready([found[each] for each in candidates(settings)])

    main = settings.provider or await first_ready()
    for provider in needed:
        if not found[provider].ready:
            raise LokiError(ErrorCode.PROVIDER_NOT_AVAILABLE, found[provider].problem or "", found[provider].fix or "")
    unready = [found[each] for each in settings.fallback if not found[each].ready]
    settings.fallback = [each for each in settings.fallback if found[each].ready]
    used = list(dict.fromkeys([main, *needed, *settings.fallback]))
    lines = []
    for provider in used:
        lines += [_who_pays(found[provider]), *found[provider].notices]
    return used, [
        *lines,
        *_uncounted(used, settings),
        *(f"The fallback {each.provider} is left out. {each.problem} {each.fix}" for each in unready),
    ]


def _who_pays(health: ProviderHealth) -> str:
    name = f"{health.provider} {health.version}" if health.version else health.provider
    return f"{name} is paid for by {health.login}."


def _uncounted(used: list[Provider], settings: Settings) -> list[str]:
    """A line for each provider that the token limit does not cover. A budget that cannot be kept is refused."""
    lines = []
    for provider in used:
        adapter = providers.load(provider, settings)
        if settings.budget and not adapter.reports_cost:
            raise invalid(
                f"A budget cannot be kept with {provider}, which reports no cost.",
                "Use `--max-tokens` instead." if adapter.reports_tokens else "Use `--max-tokens` or `--timeout`.",
            )
        if settings.max_tokens and not adapter.reports_tokens:
            lines.append(f"The token limit does not cover {provider}, which reports no tokens. `--timeout` does.")
    return lines


def _none_ready(probed: list[ProviderHealth]) -> LokiError:
    """The advice is for the provider that is closest to working: the first that is installed."""
    closest = next((each for each in probed if each.version), probed[0])
    others = [each for each in probed if each is not closest]
    problems = " ".join(each.problem or "" for each in (*others, closest))
    next_step = f"{closest.fix} `loki health` shows each provider; `loki demo` needs none."
    return LokiError(ErrorCode.PROVIDER_NOT_AVAILABLE, f"No provider is ready. {problems}", next_step)
