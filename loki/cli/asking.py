"""Questions for the person at the terminal. They go to stderr, so that a command's output stays its own."""

import sys
from collections.abc import Collection

from loki.cli import output
from loki.contract.session import Session
from loki.views import listings


def has_person() -> bool:
    return sys.stdin.isatty() and output.is_screen(sys.stderr)


def line(question: str) -> str:
    """Return what the user types. The end of the input counts as an interrupt."""
    output.write(f"{question} ", sys.stderr)
    try:
        answer = sys.stdin.readline()
        if not answer:
            raise KeyboardInterrupt
    except KeyboardInterrupt:
        output.write("\n", sys.stderr)
        raise
    return answer.strip()


def choice(question: str, answers: Collection[str]) -> str:
    """Ask until the user types one of the answers, in any letter case."""
    while True:
        answer = line(question).lower()
        if answer in answers:
            return answer


def which_session(choices: list[Session]) -> str:
    """Return the id of the session that the user picks, by its number or its id."""
    output.show(listings.numbered_sessions(choices), sys.stderr)
    answers = {str(number): session.id for number, session in enumerate(choices, 1)}
    answers |= {session.id: session.id for session in choices}
    return answers[choice(f"Which session? [1-{len(choices)}]", answers)]
