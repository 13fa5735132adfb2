"""Reads what differs between two commits, for the rules that judge a change. Every call here blocks."""

from functools import cache

from loki.repository.git import Git
from loki.results.definition import Read
from loki.results.edits import Change


def reader(git: Git, commit: str) -> Read:
    """Gives the text of a file in a commit or tree, or "" if it has no such file."""

    @cache
    def read(path: str) -> str:
        return git.run("cat-file", "blob", f"{commit}:{path}").stdout

    return read


def between(git: Git, before: str, after: str) -> Change:
    paths = git.paths("diff-tree", "-r", "-z", "--name-only", before, after)
    return Change(paths, reader(git, before), reader(git, after))
