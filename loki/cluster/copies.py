"""Describes the user's repository and its submodules to a node. Every call here blocks."""

import os
import re
import socket
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from loki.cluster.carrier import OR_HERE
from loki.contract.errors import invalid
from loki.node.messages import Copy
from loki.repository import config, pushes
from loki.repository.git import Git
from loki.repository.repo import Repo
from loki.workspace import submodules

_FILES = ("shallow", "info/attributes", "info/exclude")
_MOST_CANDIDATES = 2000


class Original(NamedTuple):
    git: Git
    copy: Copy

    @property
    def wanted(self) -> list[str]:
        return list(dict.fromkeys([self.copy.head, *self.copy.refs.values()]))

    def candidates(self) -> list[str]:
        """Return the objects that an earlier run may have sent."""
        recent = self.git("rev-list", f"--max-count={_MOST_CANDIDATES}", self.copy.head, "--").split()
        return list(dict.fromkeys([*self.wanted, *recent]))


def require_portable(repo: Repo) -> None:
    """Refuse a repository whose files are not just what its objects hold. A node would test, or land, other files."""
    head = repo.head()
    for original in originals(repo, head) if head else []:
        git = original.git
        if git("config", "--get-regexp", r"^remote\..*\.promisor$", ok=(0, 1)):
            cause = f"{git.cwd} is a partial clone, so it lacks objects that a node needs."
            raise invalid(cause, f"Use a whole or a shallow clone; {OR_HERE}")
        set_up = git("config", "--name-only", "--get-regexp", r"^filter\.", ok=(0, 1)).split()
        for name in _filters_in(original):
            if any(each.startswith(f"filter.{name}.") for each in set_up):
                raise invalid(f"{git.cwd} uses the git filter `{name}`, which does not run on nodes.", OR_HERE)


def _filters_in(original: Original) -> list[str]:
    head = original.copy.head
    tracked = original.git.paths("ls-tree", "-r", "-z", "--name-only", head)
    texts = [original.git.content(head, path) for path in tracked if Path(path).name == ".gitattributes"]
    rules = os.fsdecode(b"\n".join([*texts, original.copy.files.get("info/attributes", b"")]))
    return re.findall(r"^[^#\n]*\sfilter=(\S+)", rules, re.M)


def originals(repo: Repo, head: str, path: Path = Path()) -> Iterator[Original]:
    """Yield the repository, and then each submodule that the user has checked out."""
    files = {name: (repo.git_dir / name).read_bytes() for name in _FILES if (repo.git_dir / name).is_file()}
    # A history that was cut at other commits must not pass for this one.
    place = os.fsencode(f"{socket.gethostname()}:{repo.git_dir}:") + files.get("shallow", b"")
    object_format = repo.git("rev-parse", "--show-object-format")
    cache = f"{sha256(place).hexdigest()[:16]}-{object_format}"
    yield Original(repo.git, Copy(str(path), cache, object_format, head, _refs(repo, head), _settings(repo), files))
    for inner, commit in submodules.available(repo, head).items():
        yield from originals(Repo.find(repo.root / inner), commit, path / inner)


def _refs(repo: Repo, head: str) -> dict[str, str]:
    """Only those that `head` contains. The user's other branches stay here."""
    kinds = ("refs/heads", "refs/tags", "refs/remotes")
    listed = repo.git("for-each-ref", f"--merged={head}", "--format=%(refname) %(objectname)", *kinds)
    return dict(line.split(" ") for line in listed.splitlines())


def _settings(repo: Repo) -> list[config.Setting]:
    """Who commits, and where the remotes are, with no login. Tools read both."""
    listed = repo.git("config", "-z", "--get-regexp", r"^(user\.(name|email)|remote\..*\.url)$", ok=(0, 1))
    entries = (entry.partition("\n") for entry in listed.split("\0") if entry)
    return [(name, pushes.without_login(value)) for name, _, value in entries]
