"""What an agent leaves is saved as it is, whatever its files, the attributes and the user's git settings are."""

import os

import pytest

from loki.workspace.capture import UnstorableWork

UTF_16 = "echo '*.ps1 text working-tree-encoding=UTF-16' > .gitattributes; echo bad > build.ps1"
NO_SUCH_ENCODING = "echo '*.ps1 working-tree-encoding=nonsense' > .gitattributes; echo bad > build.ps1"
BROKEN_FILTER = "echo '*.ps1 filter=broken' > .gitattributes; echo bad > build.ps1"


@pytest.fixture
def broken_filter(project):
    for name, value in {"clean": "false", "smudge": "false", "required": "true"}.items():
        project.git("config", f"filter.broken.{name}", value)


@pytest.mark.parametrize(
    ("script", "cause"), [(UTF_16, "BOM"), (NO_SUCH_ENCODING, "nonsense"), (BROKEN_FILTER, "filter 'broken'")]
)
def test_a_file_that_git_cannot_convert_is_saved_and_named(broken_filter, bench, script, cause):
    with pytest.raises(UnstorableWork, match=f"cannot store build.ps1: .*{cause}"):
        bench.turn(f"{script}; echo good > a; echo good > z; chmod +x build.ps1")
    assert [bench.saved(path) for path in ("a", "build.ps1", "z")] == [b"good\n", b"bad\n", b"good\n"]
    assert bench.project.git("ls-tree", "--format=%(objectmode)", "refs/loki/s/a", "build.ps1") == "100755"

    _, _, changes = bench.turn("test ! -e a; echo other > other.ps1", task="b")
    assert changes == {"other.ps1": True}

    _, _, changes = bench.turn("test -s build.ps1; rm .gitattributes; echo mended > build.ps1")
    assert changes == {"a": True, "build.ps1": True, "z": True}


@pytest.mark.parametrize("script", [UTF_16, BROKEN_FILTER])
def test_such_a_file_does_not_hold_up_recovery_or_cleaning(broken_filter, bench, script):
    bench.shell(bench.lend("a"), script)
    bench.shell(bench.lend("b"), "echo good > b")
    bench.restart()
    assert (bench.saved("build.ps1"), bench.saved("b", "b")) == (b"bad\n", b"good\n")
    bench.pool.discard_all()
    assert not bench.folder.exists()


def test_a_filter_that_fails_on_a_tracked_file_is_named(broken_filter, bench):
    with pytest.raises(UnstorableWork, match=r"main\.py"):
        bench.turn("echo '*.py filter=broken' > .gitattributes; echo \"print('HELLO')\" > main.py")
    assert bench.saved("main.py") == b"print('HELLO')\n"


def test_hundreds_of_such_files_are_all_saved(bench):
    with pytest.raises(UnstorableWork):
        bench.turn(f"{UTF_16}; for n in $(seq 300); do echo $n > $n.ps1; done")
    assert len(bench.files()) == 303
    assert bench.saved("300.ps1") == b"300\n"


@pytest.mark.parametrize(
    ("script", "path"), [("mkdir .GIT; echo x > .GIT/x", ".GIT/x"), ("rm main.py; mkfifo main.py", "main.py")]
)
def test_what_no_repository_can_hold_is_not_dropped_in_silence(bench, script, path):
    with pytest.raises(UnstorableWork) as error:
        bench.turn(f"{script}; echo good > a")
    assert error.value.refusal.paths == [path]
    assert bench.saved("a") == b"good\n"
    bench.turn(f"test -e {path}; rm -r {path.partition('/')[0]}")


def test_files_and_folders_that_cannot_be_read_are_saved(bench):
    bench.turn("mkdir -p shut/in; echo work | tee shut/in/a b >> main.py; chmod 0 shut/in shut b main.py")
    assert bench.files() == ["b", "main.py", "shut/in/a"]
    bench.turn("test ! -e shut; mkdir fixed; touch fixed/a; chmod 555 fixed", task="b")
    bench.turn("test ! -e fixed; chmod 555 .", task="c")
    bench.turn("touch d", task="d")


@pytest.mark.parametrize("lost", ["index", "worktree.json"])
def test_a_damaged_record_or_index_loses_no_work(bench, lost):
    worktree = bench.lend()
    bench.shell(worktree, "echo work > a")
    (worktree.folder / lost).write_text("garbage")
    bench.restart()
    [ref] = bench.branch.saved
    assert bench.project.git("show", f"{ref}:a") == "work"


def test_a_worktree_that_cannot_be_saved_is_left_alone_and_the_others_go_on(bench):
    stuck = bench.lend("a")
    bench.shell(stuck, "echo work > a")
    bench.shell(bench.lend("b"), "echo work > b")
    (stuck.folder / "index.lock").mkdir()
    bench.restart()
    assert bench.saved("b", "b") == b"work\n"
    assert bench.take("c").name != stuck.name
    bench.pool.discard_all()
    assert os.listdir(bench.folder) == [stuck.name]
    assert f"{stuck.folder} is left as it is" in bench.pool.take_notices()[0]

    (stuck.folder / "index.lock").rmdir()
    bench.restart()
    assert bench.saved("a") == b"work\n"


def test_the_users_personal_settings_change_nothing(project, bench):
    (project.home / "ignore").write_text("*.sql\n")
    (project.home / "attributes").write_text("* text=auto\n*.txt ident\n")
    (project.root / ".git/info/exclude").write_text("docs/\n")
    settings = {
        "excludesFile": str(project.home / "ignore"),
        "attributesFile": str(project.home / "attributes"),
        "autocrlf": "true",
        "ignoreCase": "true",
        "symlinks": "false",
        "fileMode": "false",
        "checkStat": "minimal",
        "trustCtime": "false",
    }
    for name, value in settings.items():
        project.git("config", f"core.{name}", value)
    script = r"""
        test "$(wc -c < main.py)" = 15
        mkdir docs; touch docs/a.md schema.sql; printf 'a\r\n' > run.bat; echo '$Id: 1 $' > id.txt
        ln -s run.bat link; mv main.py Main.py
        test "$(git status --porcelain | wc -l)" = 7
    """
    bench.turn(script)
    assert bench.files() == ["Main.py", "docs/a.md", "id.txt", "link", "run.bat", "schema.sql"]
    assert (bench.saved("run.bat"), bench.saved("id.txt")) == (b"a\r\n", b"$Id: 1 $\n")
    assert bench.shell(bench.lend(), "readlink link") == "run.bat"


def test_an_ignored_file_lands_if_the_agent_adds_it_by_force(project, bench):
    project.commit({".gitignore": "lib/\nnode_modules/\n"})
    bench.turn("mkdir lib node_modules; touch lib/api.js lib/junk node_modules/x; git add -f lib/api.js node_modules")
    assert bench.files() == [".gitignore", "lib/api.js", "main.py"]
    bench.turn("echo again > lib/api.js")
    assert bench.saved("lib/api.js") == b"again\n"
