"""The commands of docs/recipes.md run as they are printed."""

import json
import re
import subprocess

import pytest

from tests.kit.github import NAME, OWNER
from tests.kit.project import WRITE_OWN_FILE, reviewer
from tests.kit.pulls import Forge
from tests.pages import ROOT
from tests.sandbox.test_database import postgres  # noqa: F401 - a fixture

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
API_RULES = """\
reset-db:
\tpsql -qc 'drop schema public cascade; create schema public'
\tcat migrations/*.sql | psql -q -v ON_ERROR_STOP=1
test:
\tpsql "$$DATABASE_URL" -c 'select * from users'
"""


def block(recipe, language):
    section = PAGE.split(f"\n## {recipe}\n")[1].split("\n## ")[0]
    return re.search(rf"```{language}\n(.*?)```", section, re.S)[1]


def follow(project, recipe, code=0):
    """Run the recipe's commands, which end at the first that fails. Return what they printed."""
    command = ["bash", "-e", "-c", block(recipe, "sh")]
    how = {"cwd": project.root, "env": project.env, "stdin": subprocess.DEVNULL, "timeout": 200}
    done = subprocess.run(command, capture_output=True, text=True, **how)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def plan_one_task(project, work, **plan):
    answer = json.dumps({"tasks": [{"id": "a", "title": "A"}], **plan})
    project.agent(f"[ $name = planner ] && {{ echo '{answer}'; exit; }}; {reviewer('true')}; {work}")


def test_a_new_service(empty):
    empty.write({"prd.md": block("A new service", "markdown")})
    plan_one_task(empty, """echo 'print("Listens on PORT.")' > shortener.py""", checks=["python3 shortener.py"])
    assert "Listens on PORT." in follow(empty, "A new service")
    assert empty.git("ls-files") == "shortener.py"


def test_a_monorepo_with_a_database(project, postgres):  # noqa: F811
    recipe = "A monorepo with a database"
    project.commit(
        {
            "loki.toml": block(recipe, "toml").replace("5432", str(postgres)),
            "prd.md": "Store orders.",
            ".gitignore": ".env.test\n",
            "services/api/Makefile": API_RULES,
            "services/api/migrations/1.sql": "create table users ();\n",
            "apps/web/Makefile": "test:\n\tgrep -q THEME ../../.env.test\n",
        }
    )
    project.write({".env.test": "THEME=dark\n"})
    plan_one_task(project, "echo 'create table orders ();' > services/api/migrations/2.sql")
    assert "2 of 2 checks passed" in follow(project, recipe)
    assert (project.root / "services/api/migrations/2.sql").exists()


def test_a_teams_pull_requests(project):
    project.agent(f"{reviewer('true')}; {WRITE_OWN_FILE}")
    with Forge(project) as forge:
        project.setenv(GH_REPO=f"{OWNER}/{NAME}")  # `origin` is redirected to a folder, which hides it from `gh`
        project.commit({"unpushed.txt": "mine\n"})
        forge.add_issue(12, "Export loans")
        forge.comment("maintainer", "Rename it.", path="12.txt")
        follow(project, "A team's pull requests")
        assert "Closes #12" in forge.pull["body"]
        assert forge.files() == ["12.txt", "main.py", "review-1.txt"]
        assert len(forge.replies) == 1


@pytest.mark.parametrize(("work", "code"), [(WRITE_OWN_FILE, 0), ("echo 'QUESTION: Which colour?'", 6)])
def test_ci(project, work, code):
    project.commit({"prd.md": "An app."})
    plan_one_task(project, work)
    follow(project, "CI", code)
    assert project.branch in project.git("bundle", "list-heads", "work.bundle")
    assert ("Which colour?" if code else "proved") in (project.root / "report.md").read_text()
