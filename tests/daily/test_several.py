"""Several sessions in one repository."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from loki import LokiError
from loki.contract.requests import LocalOptions
from loki.supervisor.checks.machine_slots import MachineSlots
from tests.cli.terminal import Terminal
from tests.kit.project import WRITE_OWN_FILE, until, wait_for
from tests.kit.standin import Fault, StandIn, fail, say, shell, steps

EACH_WAITS = f'mark "$name.up"; await "$name.go"; {WRITE_OWN_FILE}'


def start(project, name, **options):
    """Start a spec of its own, with one task of that name."""
    spec = project.folder / f"{name}.json"
    spec.write_text(f'{{"tasks": [{{"id": "{name}", "title": "Do {name}"}}]}}')
    return project.client.start(spec, options=LocalOptions(review=False, **options)).session_id


def test_a_quick_fix_runs_and_is_merged_beside_a_long_job(project):
    project.agent(EACH_WAITS)
    client = project.client
    long = start(project, "long")
    fix = start(project, "fix")
    project.marked("long.up", "fix.up")

    with pytest.raises(LokiError, match=f"{long} of this spec is active") as refusal:
        start(project, "long")
    assert refusal.value.exit_code == 3
    shown = project.loki("status").stdout
    assert f"loki/{long}" in shown and f"loki/{fix}" in shown
    assert [each.id for each in client.status().others] == [long]
    unsure = project.loki("stop")
    assert unsure.returncode == 2
    assert all(part in unsure.stderr for part in ("-s ID", long, fix))
    for change in (client.pause, client.merge, client.wait, client.resume, lambda: client.prompt("more")):
        with pytest.raises(LokiError, match="any of 2 sessions"):
            change()

    with Terminal(project, "inject", "only for the long job") as terminal:
        terminal.shows("Which session? [1-2]", long, fix)
        terminal.type("7\n2\n")
        assert terminal.exit_code() == 0
    assert [len(client.status(each).notes) for each in (long, fix)] == [1, 0]

    project.mark("fix.go")
    client.wait(fix)
    assert client.merge().session_id == fix
    assert [each.id for each in client.in_play()] == [long]
    project.mark("long.go")
    assert client.wait().session.id == long
    assert client.merge().session_id == long
    assert (project.root / "fix.txt").exists() and (project.root / "long.txt").exists()


def test_a_command_that_names_a_task_goes_to_the_session_that_has_it(project):
    project.agent(f"[ $name = done ] || await never; {WRITE_OWN_FILE}")
    client = project.client
    earlier = start(project, "done")
    client.wait()
    long = start(project, "long")
    with pytest.raises(LokiError, match=f"`-s {earlier}`"):
        client.undo("done")
    start(project, "fix")
    assert client.task("long").session_id == long
    assert client.diff(task_id="long").session_id == long
    assert until(lambda: "Do long" in "".join(client.logs("long")))
    assert client.inject("Be brief.", task_id="long").session_id == long
    with pytest.raises(LokiError, match="long has a `custom` agent"), client.attach("long"):
        pass
    with pytest.raises(LokiError, match="long has not landed"):
        client.undo("long", dry_run=True)
    assert client.skip("long").session_id == long


@pytest.mark.slow
def test_merges_take_turns_and_each_is_checked_on_top_of_the_one_before(project):
    client = project.client
    check = 'ls *.txt 2>/dev/null | paste -sd" " >> "$SCRATCH/checked"'
    ids = [start(project, name, checks=[check]) for name in ("one", "two")]
    for each in ids:
        client.wait(each)
    project.commit({"mine.txt": "mine\n"})
    with ThreadPoolExecutor(2) as pool:
        assert all("Merged" in reply.message for reply in pool.map(client.merge, ids))
    assert (project.scratch / "checked").read_text().splitlines()[-1] == "mine.txt one.txt two.txt"


def test_of_two_starts_of_one_spec_at_once_only_one_runs(project):
    project.agent("await never")
    spec = project.task_file(["a"])
    with ThreadPoolExecutor(2) as pool:
        starts = [pool.submit(project.client.start, spec) for _ in range(2)]
    refusals = [each.exception().code for each in starts if each.exception()]
    assert refusals == ["SESSION_ALREADY_RUNNING"]
    assert len(project.client.sessions()) == 1


@pytest.mark.slow
def test_a_limit_that_one_session_meets_holds_the_other_until_it_is_retried(project):
    client = project.client
    with StandIn(lambda request: fail(Fault.USAGE_LIMIT, 7200)) as model:
        project.use(model, "claude", login="subscription")
        first = start(project, "first")
        limits = until(lambda: client.status(first).cooldowns)
        second = start(project, "second")
        assert until(lambda: client.status(second).cooldowns) == limits
        assert not any("Do second" in request.text for request in model.requests)
        model.script = steps(shell(WRITE_OWN_FILE), say("Done."))
        client.retry(session_id=second)
        assert client.wait(second).session.exit_code == 0


def test_checks_of_two_sessions_share_a_slot_that_a_pause_gives_up(project):
    project.configure("check_jobs = 1")
    client = project.client
    slow = f'[ ! -e slow.txt ] || {{ : > "$SCRATCH/checking"; {wait_for("go")}; }}'
    first = start(project, "slow", checks=[slow])
    project.marked("checking")
    second = start(project, "quick", checks=["true"])
    until(lambda: any("wait their turn" in event.data.message for event in client.events(second)))
    assert project.prompts("quick") == []  # even its first try of the base has to wait
    client.pause(first)
    assert client.wait(second).session.exit_code == 0
    client.resume(first)
    project.mark("go")
    assert client.wait(first).session.exit_code == 0


@pytest.mark.slow
def test_a_check_that_clashes_with_another_sessions_is_not_taken_for_an_old_failure(project):
    client = project.client
    holds_the_port = f'mkdir "$SCRATCH/port"; : > "$SCRATCH/in"; {wait_for("go")}; rmdir "$SCRATCH/port"'
    first = start(project, "first", checks=[f"[ -e first.txt ] || {{ {holds_the_port}; }}"])
    project.marked("in")
    second = start(project, "second", checks=['[ ! -e "$SCRATCH/port" ] || { : > "$SCRATCH/clashed"; false; }'])
    project.marked("clashed")
    project.mark("go")
    assert [client.wait(each).session.exit_code for each in (first, second)] == [0, 0]
    assert client.status(second).warnings == []


def test_a_slot_knows_of_company_and_one_taken_alone_has_none(tmp_path):
    ours = MachineSlots(tmp_path, lambda: False, lambda: None)
    theirs = MachineSlots(tmp_path, lambda: False, lambda: None)
    order = []

    async def check(slots, name, alone=False):
        async with slots.take(4, alone) as company:
            order.append(f"+{name}")
            await asyncio.sleep(0.01)
            order.append(f"-{name}")
        return company.seen

    async def all_at_once():
        return await asyncio.gather(check(ours, "a"), check(theirs, "b"), check(ours, "c", True), check(theirs, "d"))

    assert asyncio.run(all_at_once()) == [True, True, False, False]
    assert order == ["+a", "+b", "-a", "-b", "+c", "-c", "+d", "-d"]
