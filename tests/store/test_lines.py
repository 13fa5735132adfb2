"""Seeded properties of the append-only files, and of the names and text that go into them."""

import json
import random
import subprocess

import pytest

from loki.contract.text import plain
from loki.files import safe_name
from loki.store import events, lines
from loki.store.secrets import Secrets

AWKWARD = [
    "a",
    "A",
    "1",
    " ",
    ".",
    "..",
    "/",
    "-",
    "@{",
    ".lock",
    "é",
    "\\",
    "*",
    "\x1b",
    "[",
    "31m",
    "]0;",
    "\x07",
    "\r",
]


@pytest.mark.parametrize("seed", range(10))
def test_events_are_found_from_any_id_and_after_any_torn_write(tmp_path, seed):
    dice, path = random.Random(seed), tmp_path / "events.jsonl"
    log, count = events.EventLog(path, "s"), dice.randint(0, 40)
    for _ in range(count):
        log.add("task:started", {"message": '{"id":7,\n' * dice.randint(0, 30)})
    lines.append(path, b'{"id":99,"type":"ta'[: dice.randint(0, 19)])

    def ids(offset):
        return [json.loads(line)["id"] for line in lines.Reader(path, offset).new_lines()]

    for number in range(count + 2):
        assert ids(events.offset_after(path, number)) == list(range(number + 1, count + 1))
        assert ids(lines.tail_offset(path, number)) == list(range(max(count - number, 0) + 1, count + 1))
    events.EventLog(path, "s").add("task:started", {})
    assert ids(0) == list(range(1, count + 2))


def test_any_id_gives_its_own_valid_ref():
    dice = random.Random(1)
    ids = {"".join(dice.choices(AWKWARD, k=dice.randint(1, 5))) for _ in range(150)}
    assert len({safe_name(id).lower() for id in ids}) == len(ids)
    for id in ids:
        assert "/" not in safe_name(id)
        assert subprocess.run(["git", "check-ref-format", f"refs/loki/s/{safe_name(id)}"]).returncode == 0


def test_no_escape_survives():
    assert plain("a\x1b[31m é\x1b]0;title\x07\tb\r\n") == "a é\tb\n"
    dice = random.Random(1)
    for _ in range(2000):
        assert plain("".join(dice.choices(AWKWARD, k=8))).isprintable()


def test_secrets_are_hidden_and_come_back_only_on_request(empty):
    key = "-----BEGIN KEY-----\nfirst-line-of-it\nsecond-line-of-it\n"
    empty.setenv(DEPLOY_KEY=key, GH_TOKEN="ghp_0123456789", LOKI_MAX_TOKENS="10000000", SSH_AUTH_SOCK=str(empty.root))
    empty.setenv(GIT_AUTHOR_NAME="Somebody Else", KEYBOARD="international", DB_PASSWORD="short")
    secrets = Secrets()
    assert secrets.conceal("ghp_01234\x1b[0m56789") == "[secret:GH_TOKEN]"
    assert "line-of-it" not in secrets.conceal(key.splitlines()[2])
    harmless = f"10000000 {empty.root} Somebody Else international short"
    assert secrets.conceal(harmless) == harmless
    assert secrets.reveal(secrets.conceal(f"use {key} and ghp_0123456789")) == f"use {key} and ghp_0123456789"
