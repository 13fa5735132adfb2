"""Two repositories that each make commits, and send each other just what is lacking."""

import random

import pytest

from loki.repository.git import Git
from loki.repository.packs import Exchange


@pytest.mark.parametrize("seed", range(3))
def test_each_end_has_whole_commits_and_no_file_travels_twice(project, seed):
    chance = random.Random(seed)
    project.git("clone", "-q", "--no-local", ".", str(project.folder / "node"))
    base = project.git("rev-parse", "HEAD")
    gits = [Git(project.root), Git(project.folder / "node")]
    ends = [Exchange(git, base) for git in gits]
    shared = [base]
    travelled = 0
    rounds = 8
    for number in range(rounds):
        side = chance.randrange(2)
        git = gits[side]
        blob = git("hash-object", "-w", "--stdin", stdin=chance.randbytes(10_000).hex())
        entries = git("ls-tree", chance.choice(shared))  # as a candidate has the files of work that is no ancestor
        tree = git("mktree", stdin=f"{entries}\n100644 blob {blob}\t{number}.txt\n")
        commit = git("commit-tree", tree, "-p", chance.choice(shared), "-m", "Work")
        parcel = ends[side].pack(ends[side].lacking([commit, *shared]))
        ends[1 - side].unpack(parcel)
        for end in ends:
            end.has_travelled(parcel)
        shared.append(commit)
        travelled += len(parcel.pack)
        assert gits[1 - side]("rev-list", "--objects", commit) == git("rev-list", "--objects", commit)
    assert travelled < rounds * 13_000
