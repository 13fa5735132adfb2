"""What a caller can reach: one repository's sessions and files. The `Client` itself goes anywhere."""

import os
from pathlib import Path

from loki.contract.base import Input
from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.text import one_line
from loki.operations import scaffold
from loki.repository.repo import Repo
from loki.sessions import choosing
from loki.sessions.finding import sessions_of
from loki.sessions.reading import read
from loki.spec import documents, parts, pictures, source
from loki.spec.rows import as_list
from loki.store.home import SessionFiles


class Scope:
    """The repository around a folder."""

    def __init__(self, cwd: Path) -> None:
        repo = Repo.find(cwd)
        self.root = repo.root
        self.sessions = sessions_of(repo)

    def confine[Params: Input](self, params: Params) -> Params:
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

    def _require_spec(self, prd_path: str | list[str] | None) -> None:
        """Each file and folder of the spec, and those that a task file among them names, must lie in the checkout."""
        names = as_list(prd_path)
        if not names and (default := scaffold.default_spec(self.root)):
            names = [default.name]
        for name in names:
            self._require_inside(self.root, name)
            spec = self.root / name
            files = filter(parts.is_named_as_a_list, spec.rglob("*")) if os.path.isdir(spec) else [spec]
            for task_file in filter(os.path.isfile, files):
                for named in _spec_named_by(task_file):
                    self._require_inside(task_file.parent, named)

    def _require_stored_spec(self, session: SessionFiles) -> None:
        """A replan reads the session's spec again, wherever its paths have come to point."""
        state = read(session)
        if state.plan.source and state.session.prd_path:
            self._require_spec(state.plan.source.paths(state.session.prd_path))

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
        if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
            raise invalid(f"`{shown}` is not a file.", "Give the path of a spec file.")


def _spec_named_by(path: Path) -> list[str]:
    """Read the `spec` key of a task file, without opening the files that it names."""
    try:
        text, _ = pictures.take_out(source.decode(parts.read_bytes(path)))
        source.require_short(len(text))
        document = documents.load(source.unfenced(text), path.suffix.lower())
    except source.Fault, RecursionError:
        return []  # the reader of specs will say what is wrong with it
    if not document or not isinstance(document.value, dict):
        return []
    return [name for name in as_list(document.value.get("spec")) if name and isinstance(name, str)]
