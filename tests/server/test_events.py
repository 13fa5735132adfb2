"""The event stream has no gap and no repeat, wherever a reader leaves it."""

import random
from itertools import islice

import pytest

from loki.contract.http import EventsRequest
from loki.repository.repo import Repo
from loki.server.cursor import NAMED, Cursor
from loki.store.events import EventLog
from loki.store.home import RepoSessions, private


def new_log(shelf):
    files = shelf.new()
    private(files.folder)
    files.state.touch()
    shelf.make_latest(files)
    return files.id, EventLog(files.events, files.id)


def emit(log, type="session:warned", message=""):
    log.add(type, {"message": message, "status": "running"})


def until_type(messages, type):
    found = []
    while not found or found[-1].event["type"] != type:
        found += [each for each in [next(messages)] if each.event]
    return found


@pytest.mark.parametrize("seed", range(8))
def test_a_reader_that_comes_and_goes_gets_each_event_once(tmp_path, seed):
    chance, shelf, logs, written, got = random.Random(seed), RepoSessions(tmp_path), {}, [], []
    request = EventsRequest(types=["session:reset"] if seed % 2 else [])
    cursor = Cursor(shelf, request, "")
    place = cursor.place()
    for _ in range(40):
        for _ in range(chance.randrange(8)):
            if not logs or chance.random() < 0.1:
                logs.update([new_log(shelf)])
            name, type = chance.choice(list(logs)), chance.choice(["session:reset", "session:warned"])
            emit(logs[name], type)
            written += [(name, logs[name].last_id)] * (type in request.types or not request.types)
        leaves = chance.random() < 0.6
        for place, event in islice(cursor.advance(logs), chance.randrange(5) if leaves else None):
            got.append((event.session_id, event.id))
            assert place.count(".") <= NAMED
        if leaves:
            cursor = Cursor(shelf, request, place)
    got += [(event.session_id, event.id) for _, event in cursor.advance(logs)]
    assert got == written and len(logs) > NAMED


def test_streams_follow_sessions_from_the_command_line(server, project):
    with server.stream() as everything:
        opening = next(everything)
        first = project.run(["a"]).session.id
        seen = until_type(everything, "session:completed")
        with server.stream(f"sessionId={first[:5]}", last="3") as one:
            assert [each.id for each in until_type(one, "session:completed")] == [*map(str, range(4, len(seen) + 1))]
            assert project.loki("start", project.task_file(["b"]), "--new").returncode == 0
            seen += until_type(everything, "session:completed")
            project.client.prompt("more", first)
            resumed = until_type(one, "session:completed")
        seen += until_type(everything, "session:completed")
    assert [each.event for each in resumed] == [each.event for each in seen[-len(resumed) :]]
    assert len(seen) == sum(len(list(project.client.events(each.id))) for each in project.client.sessions())
    for number, message in list(enumerate([opening, *seen]))[::7]:
        assert [each.event for each in server.events(last=message.id)] == [each.event for each in seen[number:]]

    types = [each.event["type"] for each in server.events(f"sessionId={first}&types=task:completed,session")]
    assert types == [
        f"{noun}:{verb}"
        for how in ("started", "resumed")
        for noun, verb in (("session", how), ("task", "completed"), ("session", "completed"))
    ]
    assert [each.event for each in server.events("tail=2")] == [each.event for each in seen[-2:]]
    server.get("/api/events", headers={"Last-Event-ID": "1.../x-1"}, status=400)
    # Its spec lies outside the repository, so HTTP cannot have it read again.
    server.post(f"/api/sessions/{first}/resume", {"options": {"replan": True}}, status=403)


@pytest.mark.slow
def test_slow_readers_hold_up_nobody_and_a_quiet_stream_has_heartbeats(server, project):
    shelf = RepoSessions.of(Repo.find(project.root).git_dir)
    _, log = new_log(shelf)
    for _ in range(400):
        emit(log, message="x" * 30_000)  # more than a connection's buffers hold
    with server.raw("GET /api/events") as slow, server.raw("GET /api/events?types=task") as quiet:
        assert slow.recv(12) == b"HTTP/1.1 200"
        with server.stream("tail=0") as messages:
            assert next(messages).event is None
            emit(log, "session:reset")
            assert next(messages).event["id"] == 401
        assert any(line.startswith(b": ping") for line in quiet.makefile("rb"))
        server.process.terminate()
        assert server.process.wait(10) == 130
