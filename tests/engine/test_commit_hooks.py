"""The repository's own commit hooks, and the wording of commits."""

import pytest

from loki.repository.convention import Convention
from loki.repository.git import Git

pytestmark = pytest.mark.slow

SHOUT = """#!/bin/sh
for file in $(git diff --cached --name-only); do
    echo "$file" >> "$SCRATCH/seen"
    if grep -q forbidden "$file"; then echo "$file has a bad word"; exit 1; fi
    tr a-z A-Z < "$file" > "$TMPDIR/up"; cat "$TMPDIR/up" > "$file"
done
echo stray >> old.txt
"""


def install_plain(project, script, kind="pre-commit"):
    hook = project.root / ".git/hooks" / kind
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(script)
    hook.chmod(0o755)


def warnings(status):
    return " ".join(status.warnings)


def test_a_hook_rewrites_the_changed_files_once_and_inside_the_fence(project):
    project.commit({"old.txt": "old\n"})
    install_plain(project, f"{SHOUT}touch {project.root}/escaped; true\n")
    project.run(["a"], checks=["[ ! -e a.txt ] || grep -q A a.txt"])
    assert project.show("a.txt") == "A"
    assert project.show("old.txt") == "old"
    assert (project.scratch / "seen").read_text() == "a.txt\n"
    assert not (project.root / "escaped").exists()


def test_a_refusal_goes_back_to_the_agent_who_cannot_edit_the_hook_away(project):
    project.commit({"old.txt": "old\n", ".husky/pre-commit": SHOUT})
    project.agent("echo true > .husky/pre-commit; [ $TURN = 1 ] && echo forbidden > a.txt || echo fine > a.txt")
    project.run(["a"], checks=[])
    assert "a.txt has a bad word" in project.prompts("a")[1]
    assert project.show("a.txt") == "FINE"
    assert project.show(".husky/pre-commit") == "true"


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "script", ["no-such-linter", "git diff --cached --name-only | grep -q txt || exit 0; no-such-linter"]
)
def test_a_hook_that_cannot_run_on_the_base_is_named_and_left_out(project, script):
    project.commit({"old.txt": "old\n", ".husky/pre-commit": script})
    status = project.run(["a"], checks=[])
    assert project.landed() == ["a"]
    assert len(project.prompts("a")) == 1
    assert "`.husky/pre-commit` does not work on the base" in warnings(status)


def test_a_hook_that_the_work_has_broken_is_not_left_out(project):
    project.commit({"lint.sh": "true", ".husky/pre-commit": "sh lint.sh"})
    project.agent("echo no-such-linter > lint.sh")
    project.run(["a"], checks=[], attempts=1)
    assert project.statuses() == {"a": "failed"}


def test_what_a_hook_adds_is_taken_and_passes_the_gate(project):
    project.commit({".husky/pre-commit": "ln -sf /etc/hostname link; git add link"})
    project.run(["a"], checks=[], attempts=1)
    assert project.statuses() == {"a": "failed"}
    assert "link" in project.client.tasks()[0].error


def test_what_a_message_hook_adds_is_taken_and_it_runs_inside_the_fence(project):
    install_plain(project, f"#!/bin/sh\ntouch {project.root}/escaped\necho 'Change-Id: I1' >> $1\n", "commit-msg")
    project.agent("""echo > a.txt; echo "It's for #12: "'$(touch $SCRATCH/ran) %s {x}'; seq -s ' é' 900""")
    project.run(["a"], checks=[])
    message = project.git("log", "-1", "--format=%B", project.branch)
    assert "It's for #\u200b12: $(touch $SCRATCH/ran) %s {x}" in message
    assert "\nLoki-Task: a\n" in message and message.endswith("\nChange-Id: I1")
    assert not (project.root / "escaped").exists() and not (project.scratch / "ran").exists()


def test_a_message_hook_cannot_take_the_trailers_away(project):
    project.commit({".husky/commit-msg": "echo Other words > $1"})
    project.run(["a"], checks=[])
    assert project.git("log", "-1", "--format=%s", project.branch) == "Other words"
    assert project.landed() == ["a"]


def test_the_agent_rewords_a_refused_subject_at_no_cost_and_cannot_edit_the_hook_away(project):
    project.commit({".husky/commit-msg": "head -1 $1 | grep -q '^cart: ' || { echo Name the area.; exit 1; }"})
    project.agent("echo true > .husky/commit-msg; [ $TURN = 1 ] && echo Done. || echo 'SUBJECT: cart: fix #3'")
    status = project.run(["a"], checks=[], attempts=1)
    assert "Name the area." in project.prompts("a")[1]
    message = project.git("log", "-1", "--format=%B", project.branch)
    assert message.startswith("cart: fix #\u200b3\n\nDone.\n\nLoki-Task: a")
    assert "commit-msg" not in warnings(status)


@pytest.mark.parametrize(
    ("script", "turns", "warning"),
    [("echo Sign it off.; exit 1", 2, "It says: Sign it off."), ("no-such-linter", 1, "cannot run")],
)
def test_a_message_hook_that_no_agent_can_satisfy_costs_no_work(project, script, turns, warning):
    project.commit({".husky/commit-msg": script})
    status = project.run(["a", {"id": "b", "dependsOn": ["a"]}], checks=[], attempts=1)
    assert project.statuses() == {"a": "completed", "b": "completed"}
    assert (len(project.prompts("a")), len(project.prompts("b"))) == (turns, 1)
    assert warnings(status).count(warning) == 1


def test_hooks_can_be_switched_off_and_a_template_words_the_commit(project):
    settings = '[commit]\nhooks = false\ntemplate = "#7 {title} ({task})\\n\\nSigned-off-by: T <t@example.com>"\n'
    project.commit({".husky/pre-commit": SHOUT, ".husky/commit-msg": "echo other > $1", "loki.toml": settings})
    project.run(["a"], checks=[])
    assert project.show("a.txt") == "a"
    assert project.git("log", "-1", "--format=%s", project.branch) == "#7 Do a (a)"
    trailers = project.git("log", "-1", "--format=%(trailers)", project.branch)
    assert trailers.startswith("Signed-off-by: T <t@example.com>\nLoki-Task: a")


def test_a_template_with_an_unknown_field_is_refused(project):
    project.commit({"loki.toml": '[commit]\ntemplate = "{ticket} {title}"\n'})
    done = project.loki("start", project.task_file(["a"]))
    assert done.returncode == 2
    assert "{type}" in done.stderr


@pytest.mark.parametrize(
    ("history", "title", "subject"),
    [
        (["feat: one", "fix(x): two", "docs: three"], "Fix the cart.", "fix: fix the cart"),
        (["feat: One", "fix(x): Two", "docs: Three"], "Add a cart", "feat: Add a cart"),
        (["feat: one", "fix(x): two", "docs: three"], "Perf(db): Add an index", "perf(db): add an index"),
        (["feat: one", "fix(x): two", "docs: three"], "Add tests for #12", "test: add tests for #\u200b12"),
        (["add one", "add two", "drop three"], "Add a cart", "add a cart"),
        (["Add one", "fix: two", "Drop three"], "Add a cart", "Add a cart"),
    ],
)
def test_a_subject_follows_the_history(project, history, title, subject):
    for number, message in enumerate(history):
        project.commit({"file": str(number)}, message)
    message = Convention.of(Git(project.root), "HEAD", None).message(title, "", ["Loki-Task: a"], {})
    assert message == f"{subject}\n\nLoki-Task: a\n"
