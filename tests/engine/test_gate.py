"""The gate in a whole session: what goes back to the agent, what lands, and what is kept out of Loki's own records."""

import base64

import pytest

from loki import LokiError
from tests.kit.project import WRITE_OWN_FILE, reviewer
from tests.kit.pulls import Forge

COPIED = "whsec_" + "9fK2mQ7xL4pZ8vB3nR6tY1wC"
UNKNOWN_KEY = "sk_live_" + "Q7mZ2xK9vB4nR8tY3wC6pL1d"
INHERITED = "correct-horse-battery"


def test_secrets_neither_land_nor_show(project):
    project.commit({".gitignore": ".env\n", "loki.toml": 'copy = [".env"]\n', "package.json": "{}"})
    project.write({".env": f"PORT=3000\nNODE_ENV=development\nWEBHOOK={COPIED}\n"})
    project.setenv(SHOP_TOKEN=INHERITED)
    encoded = base64.b64encode(INHERITED.encode()).decode()
    project.agent(f"""cat .env; case $name.$TURN in
        insists.*) cp .env .env.bak; echo 'It must be so';;
        mends.1) cp .env .env.example;;
        mends.2) sed -i 's/WEBHOOK=.*/WEBHOOK=/' .env.example;;
        inherits.*) echo {encoded} > secret.yaml;;
        locks.*) echo '{{ }}' > package.json;;
    esac""")
    setup = "grep -q ' ' package.json && cp .env package-lock.json; cat .env"
    project.run(["insists", "mends", "inherits", "locks"], setup=setup, attempts=2)

    assert project.landed() == ["mends"]
    assert project.show(".env.example") == "PORT=3000\nNODE_ENV=development\nWEBHOOK="
    assert "WEBHOOK in .env.example" in project.prompts("mends")[1]
    assert "WEBHOOK in .env.bak" in project.client.task("insists").error
    assert "`loki accept insists`" in project.client.task("insists").error
    assert "SHOP_TOKEN in secret.yaml" in project.client.task("inherits").error
    assert "WEBHOOK in package-lock.json" in project.client.task("locks").error

    assert "WEBHOOK=[secret:WEBHOOK]" in project.git("log", project.branch)
    records = [path for path in project.home.glob("loki/**/*") if path.is_file() and "worktrees" not in path.parts]
    assert any(b"[secret:WEBHOOK]" in path.read_bytes() for path in records if path.parent.name == "logs")
    assert not [path for path in records if COPIED.encode() in path.read_bytes()]


def test_only_the_user_lets_refused_work_through(project):
    project.agent("""ln -sf /etc/hosts link; [ $TURN = 3 ] && touch a:b; [ $TURN = 4 ] && rm a:b; echo 'It must'""")
    assert project.run(["a"], attempts=2).session.exit_code == 1
    assert "link -> /etc/hosts" in project.client.accept("a").message
    status = project.resume()
    assert status.session.exit_code == 0
    assert project.files() == ["link", "main.py"]
    assert "The user has accepted" in project.prompts("a")[2]
    assert "a:b" in project.prompts("a")[3] and "/etc/hosts" not in project.prompts("a")[3].rpartition("not landed")[2]
    assert [warning for warning in status.warnings if "You have accepted the work of a" in warning]
    with pytest.raises(LokiError, match="nothing to accept"):
        project.client.accept("a")


def test_the_reviewer_rules_on_what_only_the_scanner_finds(project):
    project.agent(f"{reviewer('true')}\necho 'key = \"{UNKNOWN_KEY}\"' > fixture.py")
    assert project.run(["a"], review=True).session.exit_code == 0
    assert "in fixture.py, line 1" in project.prompts("reviewer")[0]
    assert UNKNOWN_KEY not in project.client.report().model_dump_json()


@pytest.mark.slow
def test_a_real_key_that_stays_in_the_history_is_the_users_to_settle(project):
    project.agent(f"""{reviewer("! grep -q sk_live pay.py")}
        if [ $name = a ]; then echo 'key = "{UNKNOWN_KEY}"' > pay.py; else echo "key = '$name'" > pay.py; fi""")
    session = project.run(["a"], review=True, jobs=1).session
    assert session.exit_code == 6, session.reason
    assert "stays in the history" in session.reason
    [leak] = [item.id for item in project.client.report().requirements if item.id.startswith("secret-")]
    project.client.accept(leak)
    assert project.resume().session.exit_code == 0


@pytest.mark.slow
def test_nothing_is_pushed_while_a_finding_has_no_ruling(project):
    project.agent(f"echo 'key = \"{UNKNOWN_KEY}\"' > pay.py")
    with Forge(project) as forge:
        session = project.run([{"id": "a", "title": "Pay [skip ci]"}], pr=True).session
        assert session.exit_code == 6 and "Nothing was pushed" in session.reason
        assert forge.git("branch", "--format=%(refname:short)") == "main"
        [leak] = project.client.report().requirements
        project.client.accept(leak.id)
        assert project.resume().session.exit_code == 0
    assert project.git("rev-parse", project.branch) in forge.git("for-each-ref")
    assert "sk\u200bip ci" in forge.pull["title"] and "sk\u200bip ci" in forge.pull["body"]


def test_an_ignored_file_that_the_work_refers_to_goes_back_once(project):
    project.commit({".gitignore": "lib/\n", "web/index.html": ""})
    project.agent("""case $name.$TURN in
        *.1) mkdir web/lib; echo work > web/lib/$name.js; echo "import './lib/$name'" > web/$name.js;;
        mends.2) git add -f web/lib;;
    esac""")
    status = project.run(["mends", "leaves"], attempts=1)
    assert status.session.exit_code == 0
    assert "git ignores, and that do not land: web/lib/mends.js" in project.prompts("mends")[1]
    assert project.show("web/lib/mends.js") == "work"
    ref = f"refs/loki/{status.session.id}/leaves.ignored"
    assert project.git("show", f"{ref}:web/lib/leaves.js") == "work"
    assert [warning for warning in status.warnings if ref in warning]


def test_an_import_does_not_refer_to_a_data_file_of_the_same_name(project):
    project.commit({".gitignore": "db.*\n"})
    project.agent("""case $name in
        data) echo rows > db.sqlite3;;
        module) echo 'models = 1' > db.py;;
    esac
    echo 'from db import models' > $name.py""")
    assert project.run(["data", "module"]).session.exit_code == 0
    assert len(project.prompts("data")) == 1
    assert "that do not land: db.py" in project.prompts("module")[1]


def test_work_that_git_cannot_store_goes_back_and_harms_no_other_task(project):
    project.agent(f"""case $name.$TURN in
        insists.*|mends.1) echo "$name.ps1 text working-tree-encoding=UTF-16" > .gitattributes; echo x > $name.ps1;;
        mends.2) rm .gitattributes; echo x > mends.ps1;;
        *) {WRITE_OWN_FILE};;
    esac""")
    project.run(["insists", "mends", "other"], attempts=2)
    assert project.statuses() == {"insists": "failed", "mends": "completed", "other": "completed"}
    assert "BOM is required in 'mends.ps1'" in project.prompts("mends")[1]
    task = project.client.task("insists")
    assert "Git cannot store insists.ps1" in task.error
    assert project.git("show", f"{task.work_ref}:insists.ps1") == "x"


def test_an_agents_words_stay_text_in_its_commit(project):
    project.agent("touch a; printf 'Fixes #1 for @name [skip ci]\\n\\nSigned-off-by: A <a@example.com>\\n'")
    project.run(["a"])
    message = project.git("log", "-1", "--format=%B", project.branch)
    assert not [text for text in ("#1", "@name", "[skip ci]", "\nSigned-off-by") if text in message]
    assert "Fixes #1 for @name [skip ci]" in message.replace("\u200b", "")
