"""What the gate holds against a task's work, and what it lets through."""

import pytest

from loki.workspace import copied
from loki.workspace.gate import portability
from loki.workspace.gate.inspection import Gate
from loki.workspace.gate.objections import Kind, Objection

KEY = "sk_test_" + "4eC39HqLyjWDarjtT1zdp7dc"[::-1]
PASSWORD = "p@ss/word-Of-Mine"
DOT_ENV = f"""\
PORT=3000
NODE_ENV=development
AUTH_URL=http://localhost:3000
export STRIPE={KEY} # live
DB_PASSWORD="{PASSWORD}"
"""


@pytest.fixture
def inspect(bench):
    """Run a turn, and return the subjects of each objection to it."""
    gates = []

    def run(script, task="a"):
        gates[:] = gates or [Gate(bench.branch.repo, copied.secrets_in(bench.project.root, [".env"]))]
        worktree = bench.lend(task, copy=[".env"])
        bench.shell(worktree, script)
        _, _, objections = gates[0].snapshot(worktree)
        bench.pool.release(worktree.name)
        return {objection.kind: list(objection.subjects) for objection in objections}

    return run


@pytest.fixture
def dot_env(project):
    project.commit({".gitignore": ".env\n"})
    project.write({".env": DOT_ENV})


def test_a_copied_secret_is_found_however_it_is_written(dot_env, inspect):
    found = inspect(f"""
        cp .env .env.bak
        echo 'postgres://app:p%40ss%2Fword-Of-Mine@db' > url.txt
        echo {KEY} | base64 > secret.yaml
        printf '\\0{KEY}' >> main.py
        grep -v 'STRIPE\\|PASSWORD' .env > .env.example
    """)
    assert sorted(found.pop(Kind.SECRET)) == [
        "DB_PASSWORD in .env.bak",
        "DB_PASSWORD in url.txt",
        "STRIPE in .env.bak",
        "STRIPE in main.py",
        "STRIPE in secret.yaml",
    ]
    assert found == {}


def test_a_value_that_the_base_holds_is_no_secret(project, dot_env, inspect):
    project.commit({"compose.yaml": f"password: {PASSWORD}\n"})
    assert inspect("cp .env .env.example") == {Kind.SECRET: ["STRIPE in .env.example"]}


def test_a_secret_that_a_filter_keeps_out_of_the_commit_may_be_in_the_file(project, dot_env, inspect):
    project.git("config", "filter.crypt.clean", "tr a-z n-za-m")
    project.commit({".gitattributes": "*.enc filter=crypt\n"})
    assert inspect("cp .env production.enc") == {}


def test_links_may_not_leave_the_repository(project, inspect):
    found = inspect("""
        mkdir sub; ln -s ../main.py sub/fine; ln -s nowhere dangling; ln -s .. sub/top
        ln -s /etc/hosts absolute; ln -s "$PWD/main.py" own; ln -s ../../app/main.py sub/out-and-in
        ln -s .git/config git; ln -s sub/top/.. indirect
    """)
    leaving = [subject.partition(" ")[0] for subject in found.pop(Kind.LINK)]
    assert leaving == ["absolute", "git", "indirect", "own", "sub/out-and-in"]
    assert found == {}


def test_sizes_count_as_they_are_stored(project, inspect, monkeypatch):
    monkeypatch.setattr(portability, "LARGEST_FILE", 1000)
    monkeypatch.setattr(portability, "LARGEST_TOTAL", 3000)
    project.git("config", "filter.pointer.clean", "cksum")
    project.commit({".gitattributes": "*.bin filter=pointer\n"})
    script = "truncate -s 1001 dump.sql; truncate -s 1000 fits; truncate -s 9000 model.bin"
    assert inspect(script) == {Kind.SIZE: ["dump.sql"]}
    assert inspect("truncate -s 999 a b c d", task="b") == {Kind.SIZE: ["a", "b", "c", "d"]}


def test_thousands_of_new_files_are_named_by_their_folder(inspect):
    assert inspect("mkdir store; touch a; cd store; seq 2999 | xargs touch") == {}
    assert inspect("touch b") == {Kind.COUNT: ["store/"]}


def test_names_that_another_system_cannot_check_out(project, inspect):
    project.commit({"aux/old": "", "src/a": "", "Old.md": ""})
    found = inspect(r"""
        touch 'a:b' 'what?' 'back\slash' 'dot.' NUL.txt Main.py "$(printf 'caf\351')" "$(printf 'new\nline')"
        touch "$(printf '\303\251')" "$(printf 'e\314\201')"
        mkdir SRC con; touch SRC/b con/x
        touch aux/new console.js 'with space' 日本語; mv Old.md old.md
    """)
    names = {subject.rpartition(" (")[0] for subject in found.pop(Kind.NAME)}
    windows = {"a:b", "what?", "back\\slash", "dot.", "NUL.txt", "new\nline", "con"}
    assert names == windows | {"Main.py", "SRC", "\xe9", "e\u0301", "caf\udce9"}
    assert found == {}


def test_two_tasks_may_not_each_add_one_half_of_a_clash(inspect):
    assert inspect("touch README.md") == {}
    assert inspect("touch Readme.md", "b") == {Kind.NAME: ["Readme.md (the same as README.md on macOS and Windows)"]}
    assert inspect("mv Readme.md README.md", "b") == {}


@pytest.mark.parametrize(
    ("ignored", "text"),
    [
        ("web/lib/api.js", "import api from './lib/api'"),
        ("web/lib/index.ts", "import { api } from '@/lib'"),
        ("app/lib/db.py", "from app.lib import config, db"),
        ("lib/__init__.py", "from lib import x"),
        ("pkg/lib/db.go", 'import "example.com/app/pkg/lib"'),
        ("lib/page.html", 'open(os.path.join("lib", "page.html"))'),
        ("db/schema.sql", "psql -f db/schema.sql"),
        ("app/local_settings.py", "from .local_settings import *"),
    ],
)
def test_an_ignored_file_that_the_work_refers_to_is_named_and_saved(project, bench, inspect, ignored, text):
    project.commit(
        {".gitignore": "lib/\n*.sql\nlocal_settings.py\n", "web/a": "", "app/a": "", "pkg/a": "", "db/a": ""}
    )
    (project.scratch / "text").write_text(text)
    found = inspect(f'mkdir -p $(dirname {ignored}); echo work > {ignored}; cp "$SCRATCH/text" uses')
    assert found == {Kind.IGNORED: [ignored]}
    assert project.git("show", f"refs/loki/s/a.ignored:{ignored}") == "work"
    assert inspect(": > .gitignore") == {}
    assert bench.saved(ignored) == b"work\n"
    assert list(bench.branch.saved) == ["refs/loki/s/a"]


def test_build_output_and_old_references_are_no_concern(project, inspect):
    project.commit({".gitignore": "dist/\n*.log\nsrc/*.js\n", "package.json": '"main": "dist/api.js"\n', "src/a": ""})
    found = inspect("""
        mkdir dist; touch dist/api.js test.log src/api.js src/api.ts
        echo "import api from './api'; test('x')" > src/main.ts
        echo '"name": "app"' >> package.json; echo test.log >> .gitignore
    """)
    assert found == {}


def test_what_only_the_users_own_rules_ignore_is_named(project, inspect):
    (project.home / ".config/git").mkdir(parents=True)
    (project.home / ".config/git/ignore").write_text("*.sql\n")
    project.commit({".gitignore": "forced\n"})
    assert inspect("touch schema.sql a forced; git add -f forced") == {Kind.PERSONAL: ["schema.sql"]}


def test_a_stash_that_is_left_and_an_older_commit_are_named(project, bench, inspect):
    project.commit({"landed": ""})
    assert inspect("echo x > main.py; git stash -q") == {Kind.STASH: ["refs/loki/s/a.stash"]}
    assert inspect("git checkout -q HEAD~", "b") == {Kind.OTHER_COMMIT: [bench.base[:12]]}
    assert inspect("git checkout -qb mine; touch c; git add c; git commit -qm Mine", "c") == {}


def test_accepting_one_file_accepts_no_other():
    accepted = Objection(Kind.SECRET, ("A in x",)).keys
    assert Objection(Kind.SECRET, ("A in x",)).remainder(accepted) is None
    assert Objection(Kind.SECRET, ("A in x", "B in x")).remainder(accepted) == Objection(Kind.SECRET, ("B in x",))
    submodule = Objection(Kind.SUBMODULE, ("lib",))
    assert submodule.remainder(submodule.keys) == submodule
