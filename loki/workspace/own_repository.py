"""The `.git` folder in a worktree: a repository of its own, which borrows the user's objects.

Agents, `setup` and checks see the real history in it, and may stash, commit and install hooks. None of that reaches
the user's stash, branches, settings or remotes. Loki saves work without it, and makes it anew for each checkout.
"""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from loki.files import remove
from loki.repository import config, pushes
from loki.repository.config import Setting
from loki.repository.git import Git
from loki.repository.repo import Repo

# These describe the user's git folder, or have been followed already.
_NOT_INHERITED = re.compile(
    r"core\.(?:bare|worktree|repositoryformatversion)|include\..*|includeif\..*"
    r"|extensions\.(?!objectformat|partialclone).*"
)
_FOR_PUSHING = re.compile(r"credential\..*|http\.(?:.*\.)?extraheader|remote\..*\.pushurl")
_QUIET = [("gc.auto", "0"), ("maintenance.auto", "false"), ("core.fsmonitor", "false")]
_COPIED = ("shallow", "info/attributes")
_LINKED = ("git-crypt",)  # its filters look for their keys in the git folder
_OWN_HISTORY = ("objects", "refs", "logs", "lfs")


@dataclass(frozen=True)
class Template:
    """What all the own repositories of a session take from the user's repository."""

    repo: Repo
    settings: list[Setting]
    packed_refs: bytes
    symbolic_refs: dict[str, str]

    @classmethod
    def read(cls, repo: Repo) -> Template:
        listed = repo.git(
            "for-each-ref", "--format=%(objectname) %(refname) %(symref)", "refs/heads", "refs/tags", "refs/remotes"
        )
        packed = []
        symbolic = {}
        for line in filter(None, listed.split("\n")):
            target, ref, other_ref = line.split(" ")
            if other_ref:
                symbolic[ref] = other_ref
            elif not ref.startswith("refs/heads/loki/"):
                packed.append(f"{target} {ref}\n")
        return cls(repo, config.particular_to(repo), os.fsencode("".join(packed)), symbolic)

    def trusted_settings(self) -> list[Setting]:
        """Return the user's settings as they apply from another folder."""
        settings = [("core.bare", "false")]
        for name, value in self.settings:
            if name.startswith("remote.") and pushes.is_address(name):
                settings.append((name, pushes.absolute(value, self.repo.root)))
            elif not _NOT_INHERITED.fullmatch(name):
                settings.append((name, value))
        has_extensions = any(name.startswith("extensions.") for name, _value in settings)
        return [*settings, *_QUIET, ("core.repositoryformatversion", "1" if has_extensions else "0")]

    def guarded_settings(self) -> list[Setting]:
        """Return the user's settings with no login in them, and with every push refused."""
        settings = []
        for name, value in self.trusted_settings():
            if _FOR_PUSHING.fullmatch(name):
                continue
            settings.append((name, pushes.without_login(value)))
            if name.startswith("remote.") and name.endswith(".url"):
                settings.append((name.removesuffix("url") + "pushurl", pushes.NOWHERE))
        nobody_to_sign = [("commit.gpgsign", "false"), ("tag.gpgsign", "false")]
        return [*settings, *nobody_to_sign, *self.refusals(), *pushes.refusing_the_network()]

    def refusals(self) -> list[Setting]:
        """Return the settings that refuse a push to the user's remotes, from whichever repository."""
        return pushes.refusing_remotes(self.settings, self.repo.root)


class OwnRepository:
    def __init__(self, worktree: Path, template: Template, file_settings: list[Setting]) -> None:
        """`file_settings` are those with which Loki reads the files, so that `git status` shows what would land."""
        self.folder = worktree / ".git"
        self._template = template
        self._file_settings = [*file_settings, ("core.excludesfile", os.devnull)]
        self._config = config.file_content([*template.guarded_settings(), *self._file_settings])
        self._index_as_given: tuple[int, int] | None = None

    def make(self, commit: str, index: Path) -> None:
        """Make the repository anew, with a detached HEAD at `commit` and a copy of `index`."""
        self._empty()
        users = self._template.repo.git_dir
        self._write("objects/info/alternates", _alternates(users / "objects"))
        self._write("config", self._config)
        self._write("packed-refs", self._template.packed_refs)
        self._write("HEAD", f"{commit}\n".encode())
        for name in ("refs", "hooks", "info"):
            (self.folder / name).mkdir()
        for ref, other_ref in self._template.symbolic_refs.items():
            self._write(ref, os.fsencode(f"ref: {other_ref}\n"))
        for name in _COPIED:
            if (users / name).is_file():
                self._write(name, (users / name).read_bytes())
        for name in _LINKED:
            if (users / name).exists():
                (self.folder / name).symlink_to(users / name)
        shutil.copy2(index, self.folder / "index")
        self._index_as_given = self._index_stamp()

    def let_push(self) -> None:
        """Give the repository the user's logins, remotes and hooks. A pre-push hook may be what uploads large files."""
        hooks = ("core.hookspath", str(self._template.repo.git_dir / "hooks"))
        self._write("config", config.file_content([hooks, *self._template.trusted_settings(), *self._file_settings]))

    def changed_index(self) -> Path | None:
        """Return the index, unless it is known that nobody has staged anything in it."""
        stamp = self._index_stamp()
        if stamp is None or stamp == self._index_as_given:
            return None
        return self.folder / "index"

    def has_stash(self) -> bool:
        log = self.folder / "logs/refs/stash"
        return os.path.isfile(log) and log.stat().st_size > 0

    def has_left(self, base: str) -> bool:
        """Tell whether someone has switched to a commit that does not build on `base`."""
        head = self.folder / "HEAD"
        if not os.path.isfile(head) or head.read_bytes().strip() == base.encode():
            return False
        git = Git(self.folder, env={"GIT_DIR": str(self.folder)})
        return git.run("merge-base", "--is-ancestor", base, "HEAD").code == 1

    def move_history(self, target: Path) -> bool:
        """Move the stashes and commits that were made here to a new folder. Return False if there are none."""
        objects = self.folder / "objects"
        if not os.path.isdir(objects) or os.listdir(objects) == ["info"]:
            return False
        remove(target)
        target.mkdir(parents=True)
        for name in _OWN_HISTORY:
            if (self.folder / name).is_dir():
                (self.folder / name).rename(target / name)
        return True

    def _empty(self) -> None:
        """Remove all but the submodules that `setup` has cloned. An agent may have replaced the folder itself."""
        if self.folder.is_symlink() or not (self.folder / "modules").is_dir():
            remove(self.folder)
            return
        for entry in self.folder.iterdir():
            if entry.name != "modules":
                remove(entry)

    def _write(self, name: str, content: bytes) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def _index_stamp(self) -> tuple[int, int] | None:
        try:
            facts = (self.folder / "index").stat()
        except OSError:
            return None
        return facts.st_ino, facts.st_ctime_ns


def _alternates(objects: Path) -> bytes:
    """Return the file that names the borrowed objects. Only git itself reads quotes there, not libgit2 or JGit."""
    line = config.quoted(str(objects)) if "\n" in str(objects) else str(objects)
    return os.fsencode(f"{line}\n")
