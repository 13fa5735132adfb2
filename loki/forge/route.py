"""Where a session's work is pushed, and which branch of which repository its pull request is for."""

import json
import re
from dataclasses import dataclass
from typing import NamedTuple

from loki.contract.errors import invalid
from loki.contract.text import one_line
from loki.core.state import Target
from loki.forge.api import Api, run_gh
from loki.repository import bases
from loki.repository.repo import Repo

_SECONDS_TO_LIST = 30
_SECONDS_TO_FETCH = 600
_ADDRESS = re.compile(r"(?:\w+://)?(?:[^/@]+@)?(?P<host>[^/:]+)(?::\d+/|[:/])/?(?P<path>[^/]+/[^/]+?)(?:\.git)?/?")


class Address(NamedTuple):
    host: str
    path: str
    """The repository, as `owner/name`."""


@dataclass(frozen=True)
class Remote:
    repo: Repo
    name: str
    url: str
    """What git is given to reach it."""

    def head_of(self, branch: str) -> str | None:
        """Ask the remote where a branch is."""
        ref = f"refs/heads/{branch}"
        listed = self._git("ls-remote", "--", self.url, ref, timeout=_SECONDS_TO_LIST)
        return next((line.split()[0] for line in listed.splitlines() if line.split()[1] == ref), None)

    def fetch(self, branch: str) -> str | None:
        """Return a branch's commit, with its objects at hand. None of the user's refs moves."""
        commit = self.head_of(branch)
        if commit and not self.repo.git.resolve(commit):
            quietly = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
            self._git("fetch", *quietly, "--", self.url, f"refs/heads/{branch}", timeout=_SECONDS_TO_FETCH)
        return commit

    def address(self) -> Address | None:
        """Read the address as it is written, and else as `insteadOf` spells it out."""
        git = self.repo.git
        for url in (git("config", f"remote.{self.name}.url", ok=(0, 1)), git("remote", "get-url", "--", self.name)):
            if ":" in url and (found := _ADDRESS.fullmatch(url)):
                return Address(found["host"].removeprefix("ssh."), found["path"])
        return None

    def _git(self, *args: str, timeout: float) -> str:
        result = self.repo.git.run(*args, timeout=timeout)
        if result.code:
            cause = f"Git cannot reach the remote {self.name}: {one_line(result.stderr, 300)}"
            raise invalid(cause, "See that `git fetch` and `git push` work without a prompt.")
        return result.stdout


@dataclass(frozen=True)
class Route:
    push: Remote
    base: Remote
    base_branch: str
    address: Address
    """That of the repository which gets the pull request."""
    head_owner: str

    @property
    def base_name(self) -> str:
        return f"{self.base.name}/{self.base_branch}"


def find(repo: Repo, target: Target) -> Route:
    """This also shows that the remotes answer, and that the login in use can see the repository."""
    names = repo.git("remote").split() if repo.git_dir.exists() else []
    if not names:
        raise invalid("A pull request needs a remote to push to.", "Add one with `git remote add origin URL`.")
    if not target.ref:
        target = bases.checked_out(repo)
    followed, branch = _counterpart(repo, target, names)
    push_name = _push_remote(repo, target, names, followed)
    push = Remote(repo, push_name, repo.git("remote", "get-url", "--push", "--", push_name))

    wanted = [followed] if target.ref and target.ref.startswith("refs/remotes/") else []
    wanted += [_chosen_in_gh(repo, names), "upstream", followed, "origin", push_name]
    candidates = [name for name in dict.fromkeys(wanted) if name and name in names]
    remotes = [push if name == push_name else Remote(repo, name, name) for name in candidates]
    with_branch = next((remote for remote in remotes if branch and remote.head_of(branch)), None)
    base = with_branch or remotes[0]

    address = _address_for_gh(base)
    about = Api(repo.root, address.host).get(f"repos/{address.path}")
    address = Address(address.host, about["full_name"])  # it may have been renamed
    pushed_to = address if base == push else push.address() or address
    base_branch = branch if branch and with_branch else about["default_branch"]
    return Route(push, base, base_branch, address, pushed_to.path.partition("/")[0])


def _counterpart(repo: Repo, target: Target, names: list[str]) -> tuple[str | None, str | None]:
    """Return the remote that the target follows, and the target's name on a remote."""
    ref = target.ref or ""
    for name in names:
        if ref.startswith(f"refs/remotes/{name}/"):
            return name, ref.removeprefix(f"refs/remotes/{name}/")
    if not ref.startswith("refs/heads/"):
        return None, None
    local = ref.removeprefix("refs/heads/")
    followed = _setting(repo, f"branch.{local}.remote")
    if followed not in names:
        return None, local
    return followed, _setting(repo, f"branch.{local}.merge").removeprefix("refs/heads/") or local


def _push_remote(repo: Repo, target: Target, names: list[str], followed: str | None) -> str:
    """Go by git's own settings. Without them, a remote called `upstream` is the last choice."""
    local = (target.ref or "").removeprefix("refs/heads/")
    preferred = [_setting(repo, f"branch.{local}.pushRemote"), _setting(repo, "remote.pushDefault")]
    if followed and followed != "upstream":
        preferred.append(followed)
    return next(name for name in (*preferred, "origin", followed or "", *names) if name in names)


def _chosen_in_gh(repo: Repo, names: list[str]) -> str | None:
    """Return the remote that `gh repo set-default` has marked."""
    return next((name for name in names if _setting(repo, f"remote.{name}.gh-resolved") == "base"), None)


def _address_for_gh(remote: Remote) -> Address:
    """The host of an address for ssh may be an alias, which `gh` looks up."""
    address = remote.address()
    if address and remote.repo.git("config", f"remote.{remote.name}.url").startswith("http"):
        return address
    done = run_gh(remote.repo.root, "repo", "view", "--json=url")
    known = None if done.returncode else _ADDRESS.fullmatch(json.loads(done.stdout)["url"])
    if known:
        return Address(known["host"], address.path if address else known["path"])
    if address:
        return address
    cause = f"The remote {remote.name} is no repository on GitHub that `gh` knows: {one_line(done.stderr, 300)}"
    raise invalid(cause, "See that `gh repo view` works here.")


def _setting(repo: Repo, name: str) -> str:
    return repo.git.run("config", "--get", name).stdout.strip()
