"""Titles, names of branches, templates and addresses."""

import pytest

from loki import LokiError
from loki.forge import wording
from loki.forge.route import Remote
from loki.repository.git import Git
from loki.repository.repo import Repo


@pytest.mark.parametrize(
    ("spec", "subjects", "title"),
    [
        ("# Loans\n", ["feat: add loans"], "feat: add loans"),
        ("---\nname: x\n---\n\n# Feature Specification: Loans\r\n", ["A", "B"], "Loans"),
        ("# Planning poker PRD\n", ["A", "B"], "Planning poker"),
        ('# Implementation Plan\n\n<file name="requirements.md">\n# Loans\n</file>\n', ["A", "B"], "Loans"),
        ("## 3: Lend books\n\nFor a week.\n", ["A", "B"], "Lend books"),
        ("# Tasks\n", ["A", "B", "C"], "A, and 2 more"),
        ("Run this:\n```\n# a comment\n```\n", ["A", "B"], "A, and 1 more"),
    ],
)
def test_titles(spec, subjects, title):
    assert wording.title(spec, subjects) == title


def test_names_of_branches(tmp_path):
    def name(title, pattern="loki/{slug}"):
        return wording.branch_name(Git(tmp_path), pattern, title, "1a2b")

    assert name("--force; rm ../* @{1}") == "loki/force-rm-1"
    assert name("日本語") == "loki/1a2b"
    assert name("Let readers export all of their overdue loans") == "loki/let-readers-export-all-of-their-overdue"
    assert name("Loans", "{session}/{slug}") == "1a2b/loans"
    for wrong in ("{title}", "{slug", "{slug.__class__}", "-{slug}", "a..b"):
        with pytest.raises(LokiError, match="pr"):
            name("Loans", wrong)


def test_a_template_is_taken_from_a_folder_only_if_it_is_the_only_one(project):
    def found_after(path):
        project.commit({path: path})
        return wording.template(Git(project.root), "HEAD")

    assert found_after("docs/guide.md") == ""
    assert found_after(".github/PULL_REQUEST_TEMPLATE/a.md") == ".github/PULL_REQUEST_TEMPLATE/a.md"
    assert found_after(".github/PULL_REQUEST_TEMPLATE/b.md") == ""
    assert found_after("docs/pull_request_template.md") == "docs/pull_request_template.md"


def test_addresses_as_people_write_them(project):
    project.git("remote", "add", "origin", "/srv/library.git")
    remote = Remote(Repo.find(project.root), "origin", "origin")
    assert remote.address() is None
    for url in (
        "git@github.com:acme/library.git",
        "https://user:dummy@github.com/acme/library/",
        "ssh://git@ssh.github.com:443/acme/library.git",
    ):
        project.git("remote", "set-url", "origin", url)
        assert remote.address() == ("github.com", "acme/library")
