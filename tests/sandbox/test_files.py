"""What an accident inside each fence cannot reach, and what ordinary work still can."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from loki.sandbox import refusals, seatbelt
from loki.sandbox.rules import Access, Rules
from loki.workspace.confinement import Purpose
from tests.sandbox.rig import write


@pytest.fixture
def in_real_tmp():
    """Another program's folder."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        write(Path(folder), {"data": "theirs"})
        yield Path(folder)


def test_another_programs_files_in_tmp_survive(rig, in_real_tmp):
    rig.run(f"echo x > {in_real_tmp}/data; rm -rf {in_real_tmp}")
    rig.run(f"cd /tmp && rm -rf {in_real_tmp.name}")
    assert (in_real_tmp / "data").read_text() == "theirs"
    assert rig.output(f"cat {in_real_tmp}/data") == "theirs"


def test_what_a_variable_names_in_tmp_can_be_read(rig, in_real_tmp):
    rig.project.setenv(FIXTURES=f"/elsewhere:{in_real_tmp}")
    assert rig.output('cat "${FIXTURES#*:}/data"') == "theirs"


def test_tmp_is_the_worktrees_own_or_health_says_that_it_is_closed(rig, in_real_tmp):
    name = f"{in_real_tmp.name}.new"
    wrote = rig.run(f"cd /tmp && echo mine > {name}").returncode == 0
    assert not Path("/tmp", name).exists()
    assert wrote != any("/tmp cannot be written" in limit for limit in rig.confinement.fence.limits())
    if wrote:
        assert rig.output(f"cat /tmp/{name}", Purpose.CHECK) == "mine"
        assert rig.run(f"cat /tmp/{name}", name="2").returncode


def test_a_folder_in_tmp_that_the_user_lists_is_the_real_one(rig, in_real_tmp):
    rig.sandbox["writable"] = [str(in_real_tmp)]
    rig.output(f"echo shared > {in_real_tmp}/data")
    assert (in_real_tmp / "data").read_text() == "shared\n"


def test_another_tasks_folders_are_closed(rig):
    temp = rig.output('touch "$TMPDIR/keep" keep; echo "$TMPDIR"', name="2")
    other = rig.place("2").path
    rig.run(f"rm -f {temp}/keep {other}/keep; touch {temp}/new {other}/new")
    assert os.listdir(temp) == os.listdir(other) == ["keep"]


def test_only_the_true_caches_of_a_tool_are_writable(rig):
    home = rig.project.home
    kept = [".cargo/bin/rg", ".cargo/config.toml", ".m2/settings.xml", ".gradle/init.d/x.gradle", "go/bin/gopls"]
    write(home, dict.fromkeys(kept, "mine"))
    for tool in ("cargo", "java", "go"):
        (rig.project.bin / tool).symlink_to(sys.executable)
    rig.run(f"cd; for file in {' '.join(kept)}; do echo x >> $file; rm -f $file; done")
    assert {(home / name).read_text() for name in kept} == {"mine"}
    rig.output("cd; mkdir .cargo/registry/x .m2/repository/x .gradle/caches/x go/pkg/mod/x; : >> .cargo/.package-cache")


def test_a_single_file_can_be_writable_beside_settings_that_are_not(rig):
    folder = rig.project.home / ".cli"
    write(folder, {"login.json": "old", "settings.json": "mine"})
    needs = Access(writable=[folder / "login.json"])
    rig.run("cd ~/.cli; printf new > login.json; echo x > settings.json; echo x > hook", needs=needs)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"login.json": "new", "settings.json": "mine"}


def test_settings_inside_a_writable_folder_are_protected_or_health_says_so(rig):
    folder = rig.project.home / ".claude"
    write(folder, {"settings.json": "mine"})
    needs = Access(writable=[folder], protected=[folder / "settings.json", folder / "absent"])
    rig.run("cd ~/.claude; echo x > new; mv new settings.json; echo x > settings.json; touch login", needs=needs)
    is_a_limit = any("~/.claude" in limit for limit in rig.confinement.fence.limits())
    assert (folder / "login").exists()
    assert ((folder / "settings.json").read_text() == "mine") != is_a_limit


def test_modes_stay_or_health_says_so(rig):
    file = rig.project.root / "main.py"
    rig.run(f"chmod 777 {file}")
    is_a_limit = any("modes" in limit for limit in rig.confinement.fence.limits())
    assert (file.stat().st_mode & 0o777 == 0o777) == is_a_limit


def test_the_users_own_server_cannot_be_killed(rig):
    with subprocess.Popen(["sleep", "60"]) as server:
        try:
            refused = rig.run(f"kill {server.pid}").returncode != 0
        finally:
            server.kill()
    is_a_limit = any("signalled" in limit for limit in rig.confinement.fence.limits())
    assert refused != is_a_limit


def test_ordinary_work_is_not_hindered(rig):
    write(rig.project.home, {".ssh/id": "key"})  # so that reads are fenced too
    program = "import multiprocessing, os; multiprocessing.Lock(); os.openpty(); os.rename('a/f', 'b/f')"
    rig.output(f'mkdir a b; touch a/f; python -c "{program}"; sleep 60 & kill $!; echo x > /dev/null; cat <b/f')


@pytest.mark.parametrize(
    ("output", "is_refusal"),
    [
        ("mkdir: cannot create directory \u2018{home}/.tool\u2019: Permission denied", True),
        ("mkdir: cannot create directory '{home}/.tool': Read-only file system", True),
        ("Error: EACCES: permission denied, mkdir '{home}/a/b'", True),
        ("Error: EROFS, mkdir '{home}/a/b'", True),
        ("sh: 1: cannot create /tmp/no-such-report.xml: Permission denied", True),
        ("could not create {home}/.tool\n\nCaused by:\n  Permission denied (os error 13)", True),
        ("FAIL revokeAccess and rolePermissions at {home}/x", False),
        ("GET /home/feed: expected 403 permission denied", False),
        ('  File "{home}/lib.py", line 3, in f\nAssertionError: permission denied', False),
        ("    at run ({home}/lib.js:3:4)\nError: permission denied", False),
    ],
)
def test_a_red_test_is_not_taken_for_a_refused_write(empty, output, is_refusal):
    assert refusals.refused_outside(output.format(home=empty.home), empty.root) == is_refusal


def test_the_macos_profile_quotes_its_paths_and_puts_exceptions_last(tmp_path):
    top = tmp_path.resolve()
    own = top / 'T/run/a "b" é'
    own.mkdir(parents=True)
    (top / "ssh").mkdir()
    lines = seatbelt.profile(Rules(writable=[own], hidden=[top / "ssh"], tmp=own), [top / "T"]).splitlines()
    assert lines[4:] == [
        "(deny file-write*)",
        f'(allow file-write* (subpath "/dev") (subpath "{top}/T"))',
        f'(deny file-write* (subpath "{top}/T/run"))',
        f'(allow file-write* (subpath "{top}/T/run/a \\"b\\" é"))',
        f'(deny file-read-data (subpath "{top}/ssh"))',
        f'(allow file-read-data (subpath "{top}/T/run/a \\"b\\" é"))',
    ]
