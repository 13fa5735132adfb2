"""`loki pr` and `--pr`, with the real `gh`, a stand-in API and local bare remotes."""

import pytest

from loki import LokiError
from loki.contract.requests import LocalOptions
from tests.kit.project import WRITE_OWN_FILE, reviewer, wait_for
from tests.kit.pulls import USER, Refusal

TEMPLATE = "## Type of change\n\n- [ ] Fix\n\n## Description\n\n## Checklist\n\n- [ ] Docs\n"


def follow_up(project, text="more", **options):
    project.client.prompt(text, options=LocalOptions(**options))
    return project.client.wait().session


@pytest.mark.slow
def test_a_pull_request_has_a_title_a_readable_branch_and_the_template(project, forge):
    project.commit({".github/PULL_REQUEST_TEMPLATE.md": TEMPLATE})
    project.git("push", "-q")
    project.write({"todo.md": "# PRD: Café loans\n\n- [ ] Add loans\n- [ ] Tell @everyone, fixes #1\n"})
    project.client.start("todo.md", options=LocalOptions(review=False, mode="import"))
    project.client.wait()
    done = project.loki("pr", "--json")
    assert done.returncode == 0, done.stdout
    pull = forge.pull
    assert (done.json["url"], done.json["branch"]) == (pull["html_url"], "loki/cafe-loans")
    assert (pull["title"], pull["draft"], pull["base"]["ref"]) == ("Café loans", False, "main")
    assert forge.git("rev-parse", "loki/cafe-loans") == project.git("rev-parse", project.branch)
    places = [pull["body"].index(text) for text in ("## Description", "- Add loans", "- [ ] Docs", "unchecked")]
    assert places == sorted(places)
    assert "@everyone" not in pull["body"] and "#1" not in pull["body"]
    assert project.client.report().delivered == [f"Pull request: {pull['html_url']}"]

    pull["body"] = pull["body"].replace("- [ ] Docs", "- [x] Docs")
    assert follow_up(project, "Add fines", pr=True).exit_code == 0
    assert len(forge.pulls) == 1 and "- [x] Docs" in pull["body"] and "- Add fines" in pull["body"]


@pytest.mark.slow
def test_the_settings_name_the_branch_and_another_persons_branch_is_left_alone(project, forge):
    project.write({"loki.toml": '[pr]\nbranch = "feature/{slug}"\ndraft = true\n'})
    project.git("push", "-q", "origin", "main:feature/do-a")
    assert project.run(["a"], pr=True).session.exit_code == 0
    assert (forge.pull["label"], forge.pull["draft"]) == ("acme:feature/do-a-2", True)
    assert forge.git("rev-parse", "feature/do-a") == project.git("rev-parse", "main")


@pytest.mark.slow
def test_what_a_pull_request_lacks_is_found_at_the_start(project, forge):
    def refused(why):
        with pytest.raises(LokiError, match=why):
            project.start(["a"], pr=True)

    forge.refusals["/library"] = Refusal(401, "Bad credentials", {})
    refused("gh auth login")
    project.write({"loki.toml": 'pr.branch = "a b/{slug}"'})
    refused(r"\[pr\] branch")
    (project.bin / "gh").unlink()
    refused("`gh` was not found")
    project.git("remote", "remove", "origin")
    refused("needs a remote")
    assert not project.client.sessions()


@pytest.mark.slow
def test_a_failed_task_gives_a_draft_that_is_ready_once_the_session_is(project, forge):
    session = project.run(["a", {"id": "b", "check": "test -e $SCRATCH/ok"}], pr=True, attempts=1).session
    assert session.exit_code == 1 and forge.pull["draft"] and forge.files() == ["a.txt", "main.py"]
    assert "Task b did not land" in forge.pull["body"]
    again = project.client.pr()
    assert (again.draft, again.status, len(project.prompts("b"))) == (True, "failed", 1)
    project.mark("ok")
    assert project.resume().session.exit_code == 0
    assert len(forge.pulls) == 1 and not forge.pull["draft"] and "b.txt" in forge.files()
    assert project.client.pr(draft=True).draft and project.client.pr().draft


@pytest.mark.parametrize("how", ["pushDefault", "by name"])
@pytest.mark.slow
def test_from_a_fork_the_branch_goes_to_the_fork(project, forge, how):
    project.git("remote", "rename", "origin", "upstream")
    forge.add_remote("mine" if how == "pushDefault" else "origin", USER)
    if how == "pushDefault":
        project.git("config", "remote.pushDefault", "mine")
    assert project.run(["a"], pr=True).session.exit_code == 0
    assert forge.pull["head"] == f"{USER}:loki/do-a" and "a.txt" in forge.files()
    assert forge.git("branch", "--format=%(refname:short)") == "main"


@pytest.mark.slow
def test_a_stale_second_account_does_not_matter(project, forge):
    hosts = project.home / ".config/gh/hosts.yml"
    hosts.write_text(hosts.read_text() + "old.localhost:\n  user: gone\n  oauth_token: stale\n")
    assert project.run(["a"], pr=True).session.exit_code == 0


@pytest.mark.slow
def test_gh_names_the_repository_where_the_remote_does_not(project, forge):
    project.git("remote", "add", "github", project.git("config", "remote.origin.url"))
    project.git("config", "--remove-section", f"url.{forge.remote}")
    project.git("remote", "set-url", "origin", str(forge.remote))
    assert project.run(["a"], pr=True).session.exit_code == 0
    assert forge.pull["head"] == "acme:loki/do-a"


@pytest.mark.slow
def test_commits_of_others_on_both_branches_are_kept_and_checked(project, forge):
    project.run(["a"], pr=True, checks=['git rev-parse HEAD^{tree} >> "$SCRATCH/checked"'])
    forge.push("loki/do-a", {"suggestion.txt": ""})
    forge.push("main", {"newer.txt": ""})
    theirs = forge.git("rev-parse", "loki/do-a")
    assert follow_up(project, pr=True).exit_code == 0
    assert forge.files() == ["a.txt", "main.py", "newer.txt", "prompt-1.txt", "suggestion.txt"]
    assert theirs in forge.git("rev-list", "loki/do-a")
    assert forge.git("rev-parse", "loki/do-a^{tree}") in (project.scratch / "checked").read_text()
    assert project.git("rev-parse", "origin/main") == project.git("rev-parse", "main")


@pytest.mark.slow
def test_a_conflict_with_the_remote_goes_to_an_agent(project, forge):
    project.agent("case $name in a) echo ours;; *) echo ours and theirs;; esac > main.py")
    project.run(["a"])
    forge.push("main", {"main.py": "theirs\n"})
    project.client.pr()
    assert forge.git("show", "loki/do-a:main.py") == "ours and theirs"
    assert forge.git("merge-base", "main", "loki/do-a") == forge.git("rev-parse", "main")


@pytest.mark.slow
def test_unpushed_commits_stay_out_and_may_still_be_merged(project, forge):
    project.commit({"private.txt": ""})
    started = project.start(["a"], pr=True, merge=True)
    assert any("lacks 1 commit" in notice for notice in started.notices)
    assert project.client.wait().session.exit_code == 0
    assert forge.files() == ["a.txt", "main.py"]
    assert forge.git("rev-list", "--count", "main..loki/do-a") == "1"
    assert (project.root / "a.txt").exists() and (project.root / "private.txt").exists()


@pytest.mark.slow
def test_work_that_needs_unpushed_commits_waits_for_their_push(project, forge):
    project.commit({"needed.txt": ""})
    project.run(["a"], checks=["test -e needed.txt"])
    with pytest.raises(LokiError, match=r"(?s)commits of yours that origin/main lacks.*Push those"):
        project.client.pr()
    assert not forge.pulls and project.statuses() == {"a": "completed"}
    project.git("push", "-q")
    assert project.client.pr().status == "completed"


@pytest.mark.slow
def test_after_a_merged_pull_request_a_follow_up_gets_a_new_one(project, forge):
    project.run(["a"], pr=True)
    forge.git("update-ref", "refs/heads/main", "loki/do-a")
    forge.pull.update(state="closed", merged_at="2026-01-01T00:00:00Z")
    with pytest.raises(LokiError, match="origin/main has all that has landed"):
        project.client.pr()
    assert follow_up(project, "Add fines", pr=True).exit_code == 0
    assert (len(forge.pulls), forge.pull["title"], forge.pull["label"]) == (2, "Add fines", "acme:loki/add-fines")


@pytest.mark.slow
def test_a_reviewed_result_goes_through_a_conflict_and_a_comment(project, forge):
    edit = "case $name in a) echo ours > main.py;; sync-1) echo ours and theirs > main.py;; esac"
    project.agent(f"{reviewer('true')}\n{edit}\n{WRITE_OWN_FILE}")
    project.run(["a"], review=True)
    forge.push("main", {"main.py": "theirs\n"})
    forge.comment("maintainer", "One more thing.")
    project.client.pr(follow=True)
    session = project.client.wait().session
    assert session.exit_code == 0, session.reason
    assert project.statuses() == {"a": "completed", "sync-1": "completed", "review-1": "completed"}
    assert [str(each.standing) for each in project.client.report().requirements] == ["proved"]


@pytest.mark.slow
def test_a_push_between_the_look_and_the_push_is_not_overwritten(project, forge):
    project.run(["a"], pr=True)
    forge.push("main", {"newer.txt": ""})
    checking = f'test ! -e newer.txt || {{ touch "$SCRATCH/up"; {wait_for("go")}; }}'
    project.client.prompt("more", options=LocalOptions(pr=True, checks=[checking]))
    project.marked("up")
    forge.push("loki/do-a", {"suggestion.txt": ""})
    project.mark("go")
    assert project.client.wait().session.exit_code == 0
    assert {"suggestion.txt", "prompt-1.txt"} <= set(forge.files())


@pytest.mark.slow
@pytest.mark.parametrize("by_hand", [True, False])
def test_rejected_work_does_not_come_back_from_the_remote(project, forge, by_hand):
    project.run(["a"], pr=not by_hand)
    if by_hand:
        project.git("push", "-q", "origin", project.branch)
    project.git("branch", "-D", project.branch)
    assert follow_up(project, "Another way", pr=True, merge=True).exit_code == 0
    proposed = forge.git("ls-tree", "--name-only", forge.pull["label"].partition(":")[2]).split()
    assert "prompt-1.txt" in proposed and "a.txt" not in proposed
    assert not (project.root / "a.txt").exists()
