"""What a request can reach: one repository's sessions and files. The `Client` itself goes anywhere."""

import os
from contextlib import suppress
from pathlib import Path

from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.plan import MAX_SPEC_BYTES
from loki.contract.text import one_line
from loki.operations import observe, scaffold
from loki.repository.repo import Repo
from loki.spec import documents, source
from loki.store.home import RepoSessions, SessionFiles


class Scope:
    def __init__(self, cwd: Path) -> None:
        repo = Repo.find(cwd)
        self.root, self.shelf = repo.root, RepoSessions.of(repo.git_dir)

    def session(self, prefix: str | None) -> SessionFiles:
        """None is the latest."""
        if prefix is not None and not (prefix and any(each.id.startswith(prefix) for each in self.shelf.sessions())):
            cause = f"`{one_line(prefix, 40)}` matches no session of this repository."
            raise LokiError(ErrorCode.SESSION_NOT_FOUND, cause, "Take an id from `GET /api/sessions`.")
        return self.shelf.find(prefix)

    def require_spec(self, prd_path: str | None) -> None:
        """The spec, and the PRD that it names if it is a task file, must lie in the checkout."""
        name = found.name if prd_path is None and (found := scaffold.default_spec(self.root)) else prd_path
        if name is not None:
            self._require_inside(self.root, name)
            if named := _spec_key(self.root / name):
                self._require_inside((self.root / name).parent, named)

    def require_replan(self, session_id: str) -> None:
        """A replan reads the session's spec again, wherever that has come to point."""
        if prd_path := observe.read(self.session(session_id)).session.prd_path:
            self.require_spec(prd_path)

    def _require_inside(self, folder: Path, name: str) -> None:
        shown = one_line(name, 120)
        if not name or "\0" in name:
            raise invalid(f"`{shown}` is no path.", "Give the path of a spec file.")
        path = Path(os.path.realpath(folder / name))
        if not path.is_relative_to(self.root) or ".git" in path.relative_to(self.root).parts:
            cause = f"`{shown}` leads outside the repository's files."
            raise LokiError(ErrorCode.FORBIDDEN, cause, "Put the spec in the checkout, or use `loki start`.")
        if os.path.exists(path) and not os.path.isfile(path):
            raise invalid(f"`{shown}` is not a file.", "Give the path of a spec file.")


def _spec_key(path: Path) -> str | None:
    """Found without opening what it names. What is wrong with the file is for the reader of specs to say."""
    with suppress(OSError, source.Fault, RecursionError), open(path, "rb") as file:
        document = documents.load(source.decode(file.read(MAX_SPEC_BYTES + 1)), path.suffix.lower())
        if document and isinstance(document.value, dict) and isinstance(named := document.value.get("spec"), str):
            return named
    return None
