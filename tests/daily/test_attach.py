"""`loki attach`, with each real CLI on a real terminal and a stand-in model."""

import json
import threading
import time
from typing import NamedTuple

import pytest

from tests.cli.terminal import Terminal
from tests.kit.clis import PINS
from tests.kit.standin import StandIn, say, shell

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

ASKED = "please add the walrus"
CONVERSATION = "Task a:"
DONE = "The animal is in."
ENTER = "\r"
DOWN = "\x1b[B"


class Manner(NamedTuple):
    """What a CLI shows, and what a person then types."""

    asks_for_trust: str
    trust: list[str]
    is_ready: str
    asks_to_run: str
    leave: str


MANNERS = {
    "claude": Manner("Yes, I trust this folder", [DOWN, ENTER], "Task a:", "Do you want to proceed?", "/exit"),
    "codex": Manner("Trust this folder?", [ENTER], "Task a:", "Would you like to run", "/quit"),
    "gemini": Manner("Do you trust the files", [ENTER], "Type your message", "Allow execution", "/quit"),
}


def as_after_a_first_use(project, provider):
    """A user who attaches has been through the CLI's welcome."""
    if provider == "claude":
        key = project.env["ANTHROPIC_API_KEY"][-20:]
        known = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [key]}}
        (project.home / ".claude.json").write_text(json.dumps(known))
    elif provider == "codex":
        settings = project.home / ".codex/config.toml"
        settings.write_text(f"check_for_update_on_startup = false\n{settings.read_text()}")
        (project.home / ".codex/auth.json").write_text(json.dumps({"OPENAI_API_KEY": "dummy-key"}))
    else:
        known = {
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"name": "gemini-2.5-pro"},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        (project.home / ".gemini/settings.json").write_text(json.dumps(known))


def press(terminal, *keys):
    """These CLIs take keys that come close together for a paste, and ignore those that follow a dialog at once."""
    for each in keys:
        moment = time.monotonic() + 1
        terminal.read_until(lambda moment=moment: time.monotonic() > moment)
        terminal.type(each)


def type_in(terminal, text):
    """Gemini CLI shows its prompt a while before it reads keys, and drops those that come earlier."""
    for _ in range(10):
        press(terminal, text)
        moment = time.monotonic() + 10
        terminal.read_until(lambda moment=moment: text in terminal.text or time.monotonic() > moment)
        if text in terminal.text:
            return


@pytest.mark.parametrize("provider", MANNERS)
@pytest.mark.parametrize("version", ["pinned", "oldest"])
def test_the_user_takes_over_a_conversation_and_the_work_lands(project, provider, version):
    manner = MANNERS[provider]
    at_work = threading.Event()
    over = threading.Event()

    def script(request):
        if CONVERSATION not in request.text:
            return say("Other.")
        if request.replies == 0:
            return shell("echo half > half.txt")
        if "has now left" in request.latest:
            return say("All done.")
        if ASKED in request.latest:
            return shell("echo tusks > walrus.txt")
        if ASKED in request.text:
            return say(DONE)
        at_work.set()
        over.wait(60)
        return say("Too late.")

    with StandIn(script) as model:
        project.use(model, provider, version=PINS[provider].oldest if version == "oldest" else None)
        as_after_a_first_use(project, provider)
        project.start([{"id": "a", "check": "test -e walrus.txt"}], attempts=1)
        assert at_work.wait(60)
        time.sleep(1)  # the CLIs save a conversation a moment after they have sent it
        with Terminal(project, "attach", "a", size=(120, 60), **model.as_proxy) as terminal:
            terminal.patience = 120  # Gemini CLI is slow to start on a busy machine
            terminal.shows(manner.asks_for_trust)
            press(terminal, *manner.trust)
            terminal.shows(manner.is_ready, CONVERSATION)
            type_in(terminal, ASKED)
            press(terminal, ENTER)
            terminal.read_until(lambda: DONE in terminal.text or manner.asks_to_run in terminal.text)
            if DONE not in terminal.text:
                press(terminal, ENTER)
            terminal.shows(DONE)
            press(terminal, manner.leave, ENTER)
            assert terminal.exit_code() == 0
            assert "goes on from where you left it" in terminal.text
        over.set()
        assert project.client.wait().session.exit_code == 0
        last = model.requests[-1]
        assert "has now left" in last.latest and ASKED in last.text and "half.txt" in last.text
    assert (project.show("half.txt"), project.show("walrus.txt")) == ("half", "tusks")
    assert project.client.task("a").attempts == 1
