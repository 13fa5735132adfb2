"""The manual's examples work, and its links lead somewhere."""

import re
import shlex
import tomllib

import pytest

from loki.contract.settings import Settings
from tests.kit.project import WRITE_OWN_FILE, reviewer
from tests.pages import ROOT

PLAN = '{"tasks": [{"id": "a", "title": "A"}]}'


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def test_the_guides_commands(project):
    project.write({"prd.md": "An app."})
    project.agent(f"await go; [ $name = planner ] && {{ echo '{PLAN}'; exit; }}; {reviewer('true')}; {WRITE_OWN_FILE}")
    for line in blocks("docs/guide.md", "sh")[0].splitlines():
        _, *arguments = shlex.split(line, comments=True)
        if arguments == ["wait"]:
            project.mark("go")
        done = project.loki(*arguments)
        assert done.returncode == 0, (line, done.stderr)
    assert (project.root / "a.txt").exists() and project.landed()[-1] == "prompt-1"
    assert "use Postgres" in project.prompts("a")[0] and "use Postgres" not in project.prompts("prompt-1")[0]  # merged


def test_the_settings_examples():
    repository, user = (Settings.model_validate(tomllib.loads(text)) for text in blocks("docs/settings.md", "toml"))
    assert repository.monitor.window == 300 and user.notify and user.sandbox.writable


def test_the_task_file_example(project):
    project.write({"prd.md": "An app.", "tasks.yaml": blocks("docs/specs.md", "yaml")[0]})
    assert project.client.preview("tasks.yaml").longest_chain == ["db", "api"]


def anchors(page):
    """The names that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_names_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
