"""An existing project with tests never runs unchecked, unless the user says so."""

import json

import pytest

from loki import Client
from loki.contract.requests import LocalOptions
from tests.kit.project import WRITE_OWN_FILE

UNKNOWN_TOOL_CHAIN = {"test/cart_test.exs": 'test "adds" do\nend\n'}


def planner_says(project, **answer):
    project.agent(f"if [ $name = planner ]; then echo '{json.dumps(answer)}'; else {WRITE_OWN_FILE}; fi")


def commands(status):
    return [check.command for check in status.checks]


def test_the_planner_finds_the_commands_that_no_rule_knows(project):
    project.commit(UNKNOWN_TOOL_CHAIN)
    planner_says(project, setup="touch installed", checks=["test -e installed"])
    status = project.run(["a"])
    assert status.session.exit_code == 0
    assert commands(status) == ["test -e installed"]


def test_with_tests_and_no_command_no_worker_starts_until_the_user_waives_the_checks(project):
    project.commit(UNKNOWN_TOOL_CHAIN)
    planner_says(project, obstacle="Elixir is not installed.")
    session = project.run(["a"]).session
    assert session.exit_code == 1
    assert "Elixir is not installed." in session.reason
    assert not project.prompts("a")
    assert project.resume(checks=[]).session.exit_code == 0


def test_a_found_command_that_cannot_run_goes_to_the_planner_once(project):
    project.commit({"package.json": '{"packageManager": "bun@1", "scripts": {"test": "true"}}'})
    planner_says(project, checks=["no-such-tool"])
    session = project.run(["a"]).session
    (prompt,) = project.prompts("planner")
    assert "`bun run test` failed with exit code 127" in prompt
    assert "`no-such-tool` failed" in session.reason


def test_a_planner_that_mends_the_commands_loses_no_linter(project):
    project.commit({"pyproject.toml": "[tool.ruff]\n"})
    project.commit({"package.json": '{"packageManager": "bun@1", "scripts": {"test": "true"}}'})
    planner_says(project, checks=["true"])
    assert commands(project.run(["a"])) == ["true", "python3 -m ruff check --no-fix"]


def test_the_found_checks_that_a_resume_replaces_are_named(project):
    project.commit({"pyproject.toml": "[tool.ruff]\n"})
    project.commit({"package.json": '{"packageManager": "bun@1", "scripts": {"test": "true"}}'})
    planner_says(project, obstacle="Bun is not installed.")
    assert project.run(["a"]).session.exit_code == 1
    resumed = project.loki("resume", "--check", "true")
    said = " ".join((resumed.stdout + resumed.stderr).split())
    assert "replace those that were found: `bun run test`, `python3 -m ruff check --no-fix`." in said


def test_a_found_linter_that_does_not_work_is_left_out(project):
    project.commit({"pyproject.toml": "[tool.pyright]\n[tool.ruff]\n", "Makefile": "test:\n\ttrue\n"})
    status = project.run(["a"])
    assert status.session.exit_code == 0
    assert commands(status) == ["make test", "python3 -m ruff check --no-fix"]
    assert any("`python3 -m pyright` is left out" in warning for warning in status.warnings)


def test_the_long_output_of_a_linter_that_is_left_out_is_marked_as_cut(project):
    project.commit({"package.json": '{"scripts": {"test": "true", "lint": "seq 1000; echo broken; false"}}'})
    (warning,) = project.run(["a"]).warnings
    assert "does not work on the base: …" in warning
    assert "1000 broken" in warning


@pytest.mark.slow
def test_started_in_a_package_it_uses_that_packages_checks_and_tells_the_agents(project):
    project.commit({"Makefile": "test:\n\tfalse\n", "apps/shop/setup.py": ""})
    project.commit({"apps/shop/test_shop.py": "def test_shop(): pass\n"})
    client = Client(project.root / "apps/shop")
    client.start(project.task_file(["a"]), options=LocalOptions(review=False))
    status = client.wait()
    assert status.session.exit_code == 0
    assert commands(status) == ["cd apps/shop && python3 -m pytest"]
    assert "The user started Loki in apps/shop/" in project.prompts("a")[0]


def test_a_planners_checks_get_the_linters_that_it_has_overlooked(project):
    project.commit({"pyproject.toml": "[tool.ruff]\n", "prd.md": "Add a file.\n"})
    planner_says(project, checks=["true"], tasks=[{"id": "a", "title": "Add a file"}])
    project.client.start("prd.md", options=LocalOptions(review=False))
    assert commands(project.client.wait()) == ["true", "python3 -m ruff check --no-fix"]
