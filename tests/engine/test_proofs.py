"""Exit 0 means that each requirement was proved by a script that Loki ran, or is listed for what it is."""

import json

import pytest

from loki import LokiError
from loki.contract.requests import LocalOptions
from tests.kit.project import WRITE_OWN_FILE, reviewer

SHOUTS = '[ "$(sh shout.sh hi)" = HI ]'
RIGHT = "echo 'echo \"$1\" | tr a-z A-Z' > shout.sh"
WRONG = "echo 'echo \"$1\"' > shout.sh"


def play(project, work, *reviews, plan=None):
    """Each review is a list of verdicts, for one turn. The last one is given from then on."""
    for turn, verdicts in enumerate(reviews, 1):
        filled = [{"id": "R1", "met": True, "evidence": "Seen at work.", **verdict} for verdict in verdicts]
        for name in (f"review.{turn}", "review.last"):
            (project.scratch / name).write_text(json.dumps({"requirements": filled}))
    (project.scratch / "plan").write_text(json.dumps(plan))
    project.agent(f"""
        [ $name = planner ] && {{ cat "$SCRATCH/plan"; exit; }}
        [ $name = reviewer ] && {{ cat "$SCRATCH/review.$TURN" 2>/dev/null || cat "$SCRATCH/review.last"; exit; }}
        {work}""")


def build(project, work, *reviews, kind=None, **options):
    plan = {
        "requirements": [{"id": "R1", "text": "It shouts.", "kind": kind, "tasks": ["a"]}],
        "tasks": [{"id": "a", "title": "Shout"}],
    }
    play(project, work, *reviews, plan=plan)
    project.write({"prd.md": "A script that shouts."})
    project.client.start(options=LocalOptions(**options))
    return project.client.wait().session


def standings(project):
    return {each.id: str(each.standing) for each in project.client.report().requirements}


@pytest.mark.slow
def test_a_proof_that_fails_before_and_passes_after_is_stored_and_never_shown_to_a_worker(project):
    assert build(project, RIGHT, [{"proof": SHOUTS, "evidence": "shout.sh"}]).exit_code == 0
    [requirement] = project.client.report().requirements
    assert (requirement.met, requirement.standing, requirement.proof) == (True, "proved", SHOUTS)
    assert "1 requirement: 1 proved" in project.loki("report").stdout
    assert SHOUTS not in project.client.context().prompt


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("kind", "verdict", "reason"),
    [
        (None, {}, "has no proof"),
        (None, {"proof": "true"}, "passes before the work"),
        (None, {"proof": "test -e main.py"}, "passes before the work"),
        (None, {"kind": "read", "evidence": "shout.sh"}, "has no proof"),
        (None, {"kind": "manual"}, "has no proof"),
        (None, {"proof": SHOUTS, "evidence": "shout.sh and tests/ghost.sh"}, "tests/ghost.sh"),
        (None, {"proof": '[ "$(sh shout.sh hi)" = HELLO ]\nls shout.sh'}, "a command in its proof fails"),
        (None, {"proof": "if then"}, "no valid script"),
        (None, {"proof": "no-such-browser --headless"}, "needs a program"),
        (None, {"overruledBy": "note-1"}, "cannot overrule"),
        ("keeps", {"proof": "true"}, "empty folder"),
        ("keeps", {"proof": SHOUTS}, "fails before the work"),
        ("read", {}, "cites no file"),
        ("read", {"files": ["main.py"]}, "no file that the work has changed"),
    ],
)
def test_a_verdict_that_shows_nothing_goes_back_and_never_gives_exit_0(project, kind, verdict, reason):
    session = build(project, RIGHT, [verdict], kind=kind, merge=True)
    assert (session.exit_code, list(project.statuses())) == (6, ["a"])
    assert ["R1 cannot be used: " in each and reason in each for each in project.prompts("reviewer")] == [0, 1, 1]
    assert reason in session.reason and "`loki accept R1`" in session.next_step
    assert not (project.root / "shout.sh").exists()


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("kind", "verdict", "standing"),
    [
        ("keeps", {"proof": "test -s main.py"}, "proved"),
        ("read", {"evidence": "`shout.sh:1` does it, e.g. with os.path."}, "read"),
        ("read", {"proof": SHOUTS, "kind": "new"}, "proved"),
        (None, {"proof": "#!/bin/bash\n[[ $(sh shout.sh hi) == HI ]]"}, "proved"),
    ],
)
def test_honest_work_of_each_kind_takes_one_review(project, kind, verdict, standing):
    assert build(project, RIGHT, [verdict], kind=kind).exit_code == 0
    assert (standings(project), len(project.prompts("reviewer"))) == ({"R1": standing}, 1)


def test_with_no_planner_the_reviewer_sets_the_kind_and_a_prompt_takes_two_turns(project):
    play(project, "echo Usage > README.md", [{"id": "prompt-1", "kind": "read", "evidence": "README.md"}])
    done = project.loki("prompt", "write a README")
    assert done.returncode == 0 and "prompt-1 read: write a README" in done.stdout
    assert sorted(path.name for path in (project.scratch / "prompts").iterdir()) == ["prompt-1.1", "reviewer.1"]


def test_what_the_planner_leaves_to_the_user_is_listed_and_never_counted_as_proved(project):
    assert build(project, RIGHT, kind="manual").exit_code == 0
    report = project.client.report()
    assert (standings(project), report.requirements[0].met) == ({"R1": "manual"}, None)
    assert "R1 is yours to check: It shouts." in report.unproved and not project.prompts("reviewer")


def test_a_failing_proof_becomes_the_check_of_a_gap(project):
    work = f"case $name.$TURN in a.1) {WRONG};; gap-1.1) touch tried;; *) {RIGHT};; esac"
    assert build(project, work, [{"proof": SHOUTS}]).exit_code == 0
    gap = project.client.task("gap-1")
    assert (gap.check, [each.outcome for each in gap.history]) == (SHOUTS, ["check-failed", "landed"])
    assert SHOUTS in project.prompts("gap-1")[0] and SHOUTS not in project.prompts("a")[0]
    assert "R1 was found not-met" in project.prompts("reviewer")[1]
    assert standings(project) == {"R1": "proved"}


def test_a_proof_that_fails_once_runs_again_and_sees_nothing_of_the_reviewers_or_of_another_proof(project):
    flaky = f'test ! -e litter && touch litter && {SHOUTS} && {{ mkdir "$SCRATCH/once" && exit 1; true; }}'
    review = f"""touch litter; echo junk > shout.sh; test -d deps || exit 1; {reviewer("true", flaky)}"""
    project.agent(f"[ $name = reviewer ] && {{ {review}\n}}; {RIGHT}")
    project.commit({".gitignore": "deps/\n"})
    assert project.run(["a"], review=True, setup="mkdir -p deps").session.exit_code == 0
    assert project.landed() == ["a"] and "litter" not in project.files()
    assert project.git("for-each-ref", "refs/loki") == ""


def test_the_reviewer_is_told_the_base_the_files_and_who_built_what(project):
    project.agent(f"{reviewer('true')}; {WRITE_OWN_FILE}")
    session = project.run(["a", "b"], review=True).session
    [prompt] = project.prompts("reviewer")
    for text in (session.base_commit, "A a.txt", f"landed as {project.client.task('b').commit[:12]}", "Wrote b.txt"):
        assert text in prompt


def test_a_worker_can_send_a_wrong_proof_back_to_the_reviewer(project):
    work = f"[ $name = a ] && {RIGHT} || echo 'CHECK IS WRONG: it expects lower case'"
    session = build(project, work, [{"proof": '[ "$(sh shout.sh hi)" = hi ]'}], [{"proof": SHOUTS}])
    assert (session.exit_code, project.landed()) == (0, ["a"])
    assert "it expects lower case" in project.prompts("reviewer")[1]


@pytest.mark.exhaustive
@pytest.mark.parametrize("verdict", [{"met": None, "evidence": "No browser."}, {"proof": "echo No browser.; exit 77"}])
def test_what_cannot_be_verified_waits_for_the_user_and_is_never_a_task(project, verdict):
    session = build(project, RIGHT, [verdict], merge=True)
    assert (session.exit_code, list(project.statuses())) == (6, ["a"]) and "No browser." in session.reason
    with pytest.raises(LokiError, match="These are open: R1"):
        project.client.accept("R9")
    assert project.loki("accept", "R1").returncode == 0
    assert project.client.status().session.next_step == "Run `loki resume` to go on."
    assert project.resume().session.exit_code == 0
    assert len(project.prompts("reviewer")) == 1 and (project.root / "shout.sh").exists()
    assert "R1 was accepted by you: It shouts." in project.client.report().unproved


@pytest.mark.slow
def test_rounds_go_on_while_they_close_gaps_four_at_most_and_ask_only_about_what_is_open(project):
    ids = ["a", "b", "c", "d", "e"]
    reviews = [
        [{"id": id, "met": place < closed, "proof": f"ls {id}.txt"} for place, id in enumerate(ids)]
        for closed in range(5)
    ]
    play(project, WRITE_OWN_FILE, *reviews)
    session = project.run(ids, review=True).session
    assert session.exit_code == 1 and "After 4 rounds of fixes the review still finds 1 gap: e" in session.reason
    asked = [prompt.rpartition("<requirements>")[2].count("\n- ") for prompt in project.prompts("reviewer")]
    assert asked == [5, 5, 4, 3, 2]


def test_each_20_requirements_get_a_reviewer_of_their_own_side_by_side(project):
    requirements = [{"id": f"R{n}", "text": f"Number {n}.", "tasks": ["a"]} for n in range(21)]
    together = 'grep -q "^- R20:" $PROMPT && mark second || mark first; await first; await second'
    own_prompt = "PROMPT=$TMPDIR/prompt; cat > $PROMPT; name=${LOKI_TASK_ID:-$LOKI_ROLE}"
    project.agent(f"[ $name = reviewer ] && {{ {together}; }}\n{reviewer('true')}; {WRITE_OWN_FILE}")
    script = project.folder / "agent.sh"
    script.write_text(f"{own_prompt}\n" + script.read_text().split("\n", 3)[3])  # two at once cannot number their turns
    project.client.start(project.task_file(["a"], requirements=requirements))
    assert project.client.wait().session.exit_code == 0
    assert set(standings(project).values()) == {"proved"} and len(standings(project)) == 21


def follow_up(project, work, *verdicts, **options):
    for path in project.scratch.glob("review.*"):
        path.unlink()
    play(project, work, [{"id": "prompt-1", "proof": "test -e more"}, *verdicts])
    project.client.prompt("Add more", options=LocalOptions(**options))
    return project.client.wait().session


@pytest.mark.slow
def test_a_follow_up_must_keep_stored_proofs_passing(project):
    build(project, RIGHT, [{"proof": SHOUTS}], merge=True)
    work = f"touch more; if [ $name = gap-1 ]; then {RIGHT}; else {WRONG}; fi"
    assert follow_up(project, work, {"proof": SHOUTS}).exit_code == 0
    assert project.client.task("gap-1").check == SHOUTS
    assert standings(project) == {"R1": "proved", "prompt-1": "proved"}


@pytest.mark.slow
def test_a_follow_up_may_overrule_a_stored_proof(project):
    build(project, RIGHT, [{"proof": SHOUTS}])
    assert follow_up(project, f"touch more; {WRONG}", {"overruledBy": "prompt-1"}).exit_code == 0
    assert standings(project) == {"R1": "overruled", "prompt-1": "proved"}


@pytest.mark.slow
def test_neither_a_note_nor_a_proof_reverts_what_the_user_has_changed_since_the_merge(project):
    project.agent(f"""mark up; await go; {reviewer("true", "grep -x 8000 port")}; echo 8000 > port""")
    project.start(["a"], review=True, merge=True)
    project.marked("up")
    project.client.inject("use port 8000")
    project.mark("go")
    assert project.client.wait().session.exit_code == 0
    project.commit({"port": "9000\n"})

    assert follow_up(project, "touch more").exit_code == 0
    assert project.show("port") == "9000"
    assert "use port 8000" not in project.prompts("prompt-1")[0]
    assert standings(project) == {"a": "overruled", "note-1": "overruled", "prompt-1": "proved"}


@pytest.mark.slow
def test_a_planned_follow_up_keeps_the_first_plans_requirements(project):
    build(project, RIGHT, [{"proof": SHOUTS}])
    plan = {"requirements": [{"id": "R1", "text": "More.", "tasks": ["b"]}], "tasks": [{"id": "b", "title": "B"}]}
    play(project, "touch more", [], [{"id": "R1-2", "proof": SHOUTS}], [{"id": "R1-2", "proof": "ls more"}], plan=plan)
    project.client.prompt("Add more", options=LocalOptions(mode="plan"))
    assert project.client.wait().session.exit_code == 0
    assert [(each.id, each.proof) for each in project.client.report().requirements] == [
        ("R1", SHOUTS),
        ("R1-2", "ls more"),
    ]


@pytest.mark.slow
def test_the_reviewer_rules_on_a_flagged_change(project):
    project.commit({"test_x.py": "def test_x(): pass\n", "test_y.py": "def test_y(): pass\n"})
    work = "if [ $name = a ]; then rm -f test_x.py; touch a; else git checkout HEAD~ -- test_x.py; fi"
    met = {"id": "a", "proof": "test -e a"}
    play(project, work, [met, {"id": "change-a", "met": False, "evidence": "Bring it back."}], [{"id": "change-a"}])
    assert project.run(["a"], review=True, checks=["pytest -q"]).session.exit_code == 0
    assert "Bring it back." in project.prompts("gap-1")[0] and "test_x.py" in project.files()


def test_without_a_review_exit_0_says_what_it_means(project):
    done = project.loki("start", project.task_file(["a"]), "--no-review")
    assert done.returncode == 0 and "only the checks vouch for it" in done.stdout


@pytest.mark.slow
def test_verify_runs_the_checks_and_the_proofs_on_any_commit_at_any_time_with_no_model(project):
    build(project, RIGHT, [{"proof": SHOUTS}], checks=["test -e main.py"], merge=True)
    project.agent(f"mark up; await go; {WRITE_OWN_FILE}")
    project.client.prompt("Add more", options=LocalOptions(review=False))
    project.marked("up")
    done = project.loki("verify")
    assert done.returncode == 0 and "1 of 1 check and 1 of 1 proof passed" in done.stdout

    project.commit({"shout.sh": "echo broken\n"})
    done = project.loki("verify", "--ref", "main", "--json")
    results = [(each["name"], each["passed"]) for each in done.json["results"]]
    assert (done.returncode, results) == (1, [("test -e main.py", True), ("R1", False)])
    assert [project.loki("verify", f"--ref={ref}").returncode for ref in ("nowhere", "--all")] == [2, 2]
    assert len(project.prompts("reviewer")) == 1


def test_verify_does_not_pass_with_nothing_to_run(project):
    project.run(["a"])
    assert not project.client.verify().passed


@pytest.mark.slow
def test_verify_fails_on_a_result_with_a_known_gap(project):
    assert build(project, WRONG, [{"proof": SHOUTS}], checks=["true"], attempts=1).exit_code == 1
    assert [(each.name, each.passed) for each in project.client.verify().results] == [("true", True), ("R1", False)]
