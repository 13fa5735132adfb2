"""The files that nearly every worker would read. Among the shared text they are written to the cache only once."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from loki.contract.text import may_hold_secrets
from loki.core.state import CommonFiles, State
from loki.prompts.text import block, join, template
from loki.repository import trees
from loki.repository.git import LFS_POINTER, Git, GitError

MOST_BYTES = 60_000


def text(state: State) -> str:
    """Runs git. A file that has changed or is going to is left out, since each new version would void the cache."""
    common = state.plan.common
    if not common.paths:
        return ""
    repository = Path(state.session.repository)
    try:
        contents = _contents(repository, common)
        changing = set(trees.differing(Git(repository), common.commit, state.tip))
    except GitError:  # the commit is gone, and agents can read for themselves
        return ""
    changing.update(path for task in state.tasks for path in task.files)
    files = [block("file", f"{path}:\n{content}") for path, content in contents.items() if path not in changing]
    return block("common_files", join(template("common_files"), *files)) if files else ""


@lru_cache(maxsize=1)
def _contents(repository: Path, common: CommonFiles) -> dict[str, str]:
    """Those that are committed text, as far as they fit."""
    git = Git(repository)
    sizes = trees.sizes_of_plain_files(git, common.commit)
    room = MOST_BYTES
    contents = {}
    for path in common.paths:
        if path not in sizes or sizes[path] > room or may_hold_secrets(path):
            continue
        data = git.content(common.commit, path)
        if b"\0" in data or data.startswith(LFS_POINTER):
            continue
        with suppress(UnicodeDecodeError):
            contents[path] = data.decode()
            room -= len(data)
    return contents
