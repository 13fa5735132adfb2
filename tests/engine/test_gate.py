"""The gate in a whole session: what goes back to the agent, what lands, and what is kept out of Loki's own records."""

import base64

from tests.kit.project import WRITE_OWN_FILE

COPIED = "whsec_" + "9fK2mQ7xL4pZ8vB3nR6tY1wC"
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
