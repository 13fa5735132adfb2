"""The blocks that the prompts of several roles share."""

from loki.contract.text import clip, plain
from loki.core.state import NoteRecord
from loki.prompts import common_files
from loki.prompts.text import block, bullets, join, template
from loki.store.memory import Memory

WORKER_SPEC_CHARS = 40_000
READER_SPEC_CHARS = 300_000
_GUIDANCE_CHARS = 12_000
_DEPENDENCY_CHARS = 8000
_MOST_DEPENDENCIES = 16
_CAVEATS = {"no-regressions": " (some tests failed before; add no failure)", "not-yet": " (has not passed yet)"}


def spec(memory: Memory, limit: int) -> str:
    return join(spec_text(memory, limit), attachments(memory))


def spec_text(memory: Memory, limit: int) -> str:
    versions = memory.conversation.of_kind("spec")
    text = versions[-1].text if versions else ""
    if len(text) > limit:
        text = join(text[:limit], template("long_spec", path=str(memory.files.spec)))
    return block("spec", memory.secrets.reveal(text))


def attachments(memory: Memory) -> str:
    source = memory.state.plan.source
    if not source or not source.attachments or not memory.conversation.of_kind("spec"):
        return ""
    paths = [str(memory.files.attachments / name) for name in source.attachments]
    return block("spec_files", join(template("attachments"), bullets(paths)))


def checks(memory: Memory) -> str:
    known = memory.state.checks
    lines = [f"Setup, which Loki runs for you: {known.setup.command}"] if known.setup else []
    lines += [f"Check: {check.command}{_CAVEATS.get(check.gate, '')}" for check in known.shared]
    if folder := memory.state.session.started_in:
        lines.append(
            f"These run from the top of the repository, where you are. The user started Loki in {plain(folder)}/, "
            "so the work is about that folder, and the user's paths may be relative to it."
        )
    return block("checks", memory.secrets.reveal(bullets(lines)))


def team(memory: Memory) -> str:
    """For whoever decides what waits for what."""
    return template("team", jobs=str(memory.state.run.jobs), common_kb=str(common_files.MOST_BYTES // 1000))


def repository_map(memory: Memory) -> str:
    found = memory.state.plan.map
    return block("repository_map", join(template("map"), found)) if found else ""


def requests(memory: Memory, but_task: str | None = None) -> str:
    """The user's follow-ups, less the one that is the reader's own task."""
    asked = [each for each in memory.conversation.of_kind("request") if not but_task or each.task_id != but_task]
    return block("follow_up_requests", bullets([memory.secrets.reveal(each.text) for each in asked]))


def guidance(memory: Memory, notes: list[NoteRecord]) -> str:
    whole = memory.whole_notes()
    return block("guidance", bullets([memory.secrets.reveal(whole[note.id]) for note in notes]))


def bounded_guidance(memory: Memory, notes: list[NoteRecord]) -> str:
    """The newest of the notes for everyone that fit, and the way to the older ones.

    A note for one task is always shown. So is one that holds a secret, which the file has only as a placeholder.
    """
    whole = memory.whole_notes()
    room = _GUIDANCE_CHARS
    filed = []
    for note in reversed(notes):
        text = whole[note.id]
        if not note.task_id and memory.secrets.reveal(text) == text:
            room -= len(text)
            if room < 0:
                filed.append(note.id)
    if not filed:
        return guidance(memory, notes)
    pointer = template("more_guidance", first=filed[-1], last=filed[0], path=str(memory.files.guidance))
    return join(block("earlier_guidance", pointer), guidance(memory, [note for note in notes if note.id not in filed]))


def new_guidance(memory: Memory, notes: list[NoteRecord]) -> str:
    """Notes for an agent that is at work, or has been."""
    return template("guidance", guidance=guidance(memory, notes)) if notes else ""


def earlier_work(memory: Memory, depends_on: tuple[str, ...] = ()) -> str:
    """What landed tasks have left for later ones: a bounded amount, whatever their number."""
    conversation = memory.conversation
    direct = [id for id in depends_on if id in conversation.hand_overs][-_MOST_DEPENDENCIES:]
    others = [each for each in (*conversation.summaries, *conversation.recent) if each.task_id not in direct]
    room = _DEPENDENCY_CHARS // max(len(direct), 1)
    return join(
        block("dependency_notes", bullets([f"{id}: {clip(conversation.hand_overs[id], room)}" for id in direct])),
        block("earlier_work", bullets([f"{each.task_id}: {each.text}" for each in others])),
    )
