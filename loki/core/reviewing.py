"""Where the review stands: which items are open, and whether another round is worth its cost."""

from loki.contract.status import Standing
from loki.contract.text import command_line, count, one_line, some
from loki.core.life import Cause, Ending
from loki.core.requirement import RequirementRecord
from loki.core.state import State
from loki.core.task import Origin, SkipReason

FEWEST_ROUNDS = 2
MOST_ROUNDS = 4


def find(state: State, requirement_id: str) -> RequirementRecord | None:
    return next((each for each in state.requirements if each.id == requirement_id), None)


def is_waived(state: State, item: RequirementRecord) -> bool:
    """The user has skipped the last task that was to build it. The report still shows it as not met."""
    tasks = [state.tasks[id] for id in item.task_ids if id in state.tasks]
    fixes = [task for task in tasks if task.origin is Origin.REVIEW]
    return any(task.was_skipped(SkipReason.USER) for task in fixes[-1:] or tasks)


def having(state: State, standing: Standing) -> list[RequirementRecord]:
    """The items of that standing which the user has not waived."""
    return [each for each in state.requirements if each.standing is standing and not is_waived(state, each)]


def unsettled(state: State) -> list[RequirementRecord]:
    """The items that keep a reviewed result from being complete."""
    unjudged = [each for each in state.requirements if each.standing is None]
    return [*unjudged, *having(state, Standing.NOT_MET), *having(state, Standing.UNVERIFIED)]


def may_overrule(state: State, item: RequirementRecord) -> list[str]:
    """The ids of the user's own words that have come after an item. Only those can cancel it."""
    later_items = state.requirements[state.requirements.index(item) + 1 :]
    return [each.id for each in later_items if _is_later_word(state, each) and not each.archived]


def gives_up(state: State) -> Ending | None:
    """Why no further round of fixes is tried. After the first two, a round must have closed a gap."""
    gaps = having(state, Standing.NOT_MET)
    rounds = state.testing.review_rounds
    has_progressed = not {gap.id for gap in gaps}.issuperset(state.testing.last_gaps)
    if rounds < FEWEST_ROUNDS or (has_progressed and rounds < MOST_ROUNDS):
        return None
    accept = command_line("loki", "accept", gaps[0].id)
    return Ending(
        Cause.FAILED,
        f"After {rounds} rounds of fixes the review still finds {count(len(gaps), 'gap')}: {_named(gaps)}.",
        f"See `loki report`. Then `loki resume` tries again; run `{accept}` first if you vouch for it yourself.",
    )


def needs_the_user(state: State) -> Ending | None:
    """What the reviewer could not verify is the user's to settle."""
    items = having(state, Standing.UNVERIFIED)
    if not items:
        return None
    first = items[0]
    why = one_line(first.judgement.evidence, 300) if first.judgement else ""
    return Ending(
        Cause.UNVERIFIED,
        f"The reviewer could not verify {_named(items)}. {why}".strip(),
        f"Check it yourself and run `{command_line('loki', 'accept', first.id)}`, or provide what is missing. "
        "Then run `loki resume`.",
    )


def _is_later_word(state: State, item: RequirementRecord) -> bool:
    """Whether an item is a note, a follow-up, or a requirement that was planned once work had landed."""
    if item.id in state.tasks and state.tasks[item.id].origin is Origin.REQUEST:
        return True
    return item.since is not None or any(note.id == item.id for note in state.notes)


def _named(items: list[RequirementRecord]) -> str:
    return some([f"{each.id} ({one_line(each.text, 80)})" for each in items], 5)
