"""What a caller can reach: one repository's sessions and files. The `Client` itself goes anywhere."""

import os
from pathlib import Path
from typing import TypeVar

from loki.contract.base import Input
from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.plan import MAX_SPEC_BYTES
from loki.contract.text import one_line
from loki.operations import scaffold
from loki.repository.repo import Repo
from loki.sessions import choosing
from loki.sessions.finding import sessions_of
from loki.sessions.reading import read
from loki.spec import documents, source
from loki.store.home import SessionFiles

Params = TypeVar("Params", bound=Input)


class Scope:
    """The repository around a folder."""

    def __init__(self, cwd: Path) -> None:
        repo = Repo.find(cwd)
        self.root = repo.root
        self.sessions = sessions_of(repo)

    def confine(self, params: Params) -> Params:
        """Refuse parameters that reach outside the repository, and return them with the session's whole id.

        The rules go by the names of the fields, so they hold for every operation that has such a field.
        """
        fields = dict(params)
        if "prd_path" in fields:
            self._require_spec(fields["prd_path"])
        if "session_id" not in fields:
            return params
        replans = getattr(fields.get("options"), "replan", False)
        if fields["session_id"] is None and not replans:
            return params
        session = self.session(fields["session_id"])
        if replans:
            self._require_stored_spec(session)
        return params.model_copy(update={"session_id": session.id})

    def session(self, prefix: str | None) -> SessionFiles:
        """Find the session of this repository whose id begins with `prefix`. None means the only one in play."""
        if prefix is None:
            return choosing.the_one(self.sessions, choosing.any_status)
        if prefix and any(files.id.startswith(prefix) for files in self.sessions.sessions()):
            return self.sessions.find(prefix)
        raise LokiError(
            ErrorCode.SESSION_NOT_FOUND,
            f"`{one_line(prefix, 40)}` matches no session of this repository.",
            "Take an id from the list of sessions.",
        )

    def latest_id(self) -> str | None:
        """The id of the session that ran last, if the repository has any."""
        found = self.sessions.sessions()
        return found[0].id if found else None

    def _require_spec(self, prd_path: str | None) -> None:
        """The spec, and the PRD that it names if it is a task file, must lie in the checkout."""
        if prd_path is None:
            default = scaffold.default_spec(self.root)
            if default is None:
                return
            prd_path = default.name
        self._require_inside(self.root, prd_path)
        spec = self.root / prd_path
        named = _prd_named_by(spec)
        if named:
            self._require_inside(spec.parent, named)

    def _require_stored_spec(self, session: SessionFiles) -> None:
        """A replan reads the session's spec again, wherever its path has come to point."""
        prd_path = read(session).session.prd_path
        if prd_path:
            self._require_spec(prd_path)

    def _require_inside(self, folder: Path, name: str) -> None:
        shown = one_line(name, 120)
        if not name or "\0" in name:
            raise invalid(f"`{shown}` is no path.", "Give the path of a spec file.")
        path = Path(os.path.realpath(folder / name))
        if not path.is_relative_to(self.root) or ".git" in path.relative_to(self.root).parts:
            raise LokiError(
                ErrorCode.FORBIDDEN,
                f"`{shown}` leads outside the repository's files.",
                "Put the spec in the checkout, or use `loki start`.",
            )
        if os.path.exists(path) and not os.path.isfile(path):
            raise invalid(f"`{shown}` is not a file.", "Give the path of a spec file.")


def _prd_named_by(path: Path) -> str | None:
    """Read the `spec` key of a task file, without opening the file that it names."""
    try:
        with open(path, "rb") as file:
            text = source.decode(file.read(MAX_SPEC_BYTES + 1))
        document = documents.load(text, path.suffix.lower())
    except (OSError, source.Fault, RecursionError):
        return None  # the reader of specs will say what is wrong with it
    if not document or not isinstance(document.value, dict):
        return None
    named = document.value.get("spec")
    return named if isinstance(named, str) else None
