"""What a release has stored opens, whole, in every later one. Never edit `formats/`: add the next version."""

import json
import shutil
from pathlib import Path

import pytest

from loki import LokiError
from loki.store.home import RepoSessions
from loki.workspace.record import Record

FORMATS = Path(__file__).with_name("formats")


def install(project, version):
    stored = json.loads((FORMATS / version / "state.json").read_text())
    folder = RepoSessions.of(project.root / ".git").folder / stored["session"]["id"]
    shutil.copytree(FORMATS / version, folder)
    return folder, stored


def holds(new, old):
    """Whether all of `old` is in `new`."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) >= len(old) and all(map(holds, new, old))
    return new == old


def test_version_1(project):
    folder, stored = install(project, "1")
    assert project.statuses() == {"store": "completed", "asks": "pending", "fails": "failed", "later": "skipped"}
    assert all(text in project.client.context().prompt for text in ("A notes app.", "Keep it small", "Wrote store.txt"))
    assert len(list(project.client.events())) == len((folder / "events.jsonl").read_text().splitlines())
    assert list(Record.load(folder).made) == ["data/seed"]

    project.client.inject("And fast")  # writes the state anew
    del stored["session"]["updatedAt"], stored["entriesSeen"]
    assert holds(json.loads((folder / "state.json").read_text()), stored)


def test_a_later_version_is_refused_and_left_alone(project):
    folder, _ = install(project, "1")
    (folder / "state.json").write_text('{"version":99}')
    with pytest.raises(LokiError, match="Upgrade Loki"):
        project.client.inject("x")
    assert (folder / "state.json").read_text() == '{"version":99}'
