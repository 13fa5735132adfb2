"""Makes one tree from another. No ref and no file is touched."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from loki.repository.git import Git, nul_separated


def with_files_of(git: Git, source: str, paths: Sequence[str], tree: str) -> str:
    """Return `tree` with these files as `source` has them, or without those that it lacks."""
    if not paths:
        return tree
    wanted = set(paths)
    entries = [entry for entry in git.paths("ls-tree", "-r", "-z", source) if entry.partition("\t")[2] in wanted]
    with TemporaryDirectory() as folder:
        git = git.with_variables({"GIT_INDEX_FILE": str(Path(folder) / "index")})
        git("read-tree", tree)
        git("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(paths))
        git("update-index", "-z", "--index-info", stdin=nul_separated(entries))
        return git("write-tree")


def empty(git: Git) -> str:
    return git("mktree")


def with_one_empty_file(git: Git, name: str) -> str:
    blob = git("hash-object", "-w", "--stdin")
    return git("mktree", stdin=f"100644 blob {blob}\t{name}\n")


def differing(git: Git, one: str, other: str) -> list[str]:
    return git.paths("diff-tree", "-r", "-z", "--name-only", one, other)


def sizes_of_plain_files(git: Git, commit: str) -> dict[str, int]:
    """By path, without links and submodules."""
    entries = (entry.split("\t", 1) for entry in git.paths("ls-tree", "-r", "-l", "-z", commit))
    return {path: int(facts.split()[-1]) for facts, path in entries if facts.startswith("100")}
