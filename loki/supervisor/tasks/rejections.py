"""What the user and the agent are told when a turn's work cannot land."""

from loki.contract.text import command_line, some
from loki.core.commands.tasks import QuestionAsked, Rejection
from loki.core.state import State
from loki.core.task import Author, TaskRecord
from loki.prompts.text import block, join, template
from loki.supervisor.checks.judging import describe
from loki.workspace.base import CommandResult


def red(faults: list[CommandResult], ignored: list[str]) -> Rejection:
    detail = join(*map(describe, faults))
    feedback = template("check_failed", output=block("check_output", detail))
    if ignored:
        feedback = join(feedback, template("ignored_files", paths=some(ignored, 20)))
    return Rejection("check-failed", detail, feedback)


def disputed(rejection: Rejection, command: str, why: str, task: TaskRecord, state: State) -> Rejection | QuestionAsked:
    """An agent holds a red check to be wrong. That is for whoever wrote the check to decide."""
    is_own = command == task.check
    if command in state.plan.commands or (is_own and task.check_by is Author.PLANNER):
        feedback = join(template("check_stays"), rejection.feedback)
        return rejection._replace(feedback=feedback, mend_now=True)
    replace_it = command_line("loki", "retry", task.id) if is_own else "loki resume"
    question = f"Is your check `{command}` wrong? Its agent says: {why} (`{replace_it} --check CMD` replaces it.)"
    return QuestionAsked(task.id, question, about_check=True)


def not_done(left: str) -> Rejection:
    return Rejection("not-done", "The task is not done.", template("not_done", left=left))


def no_change(ignored: list[str], needs_other_work: bool) -> Rejection:
    detail = "The agent changed nothing."
    if ignored:
        detail += f" It wrote only files that git ignores: {some(ignored)}."
    feedback = template("no_change", trouble=block("last_turn", detail) if ignored else "")
    return Rejection("no-change", detail, feedback, mend_now=needs_other_work)
