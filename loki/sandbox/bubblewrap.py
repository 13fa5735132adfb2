"""The fence of choice on Linux: a read-only view of the machine, with a `/tmp` of its own.

The network is shared. So is the process table, where Landlock can keep signals inside the fence: in a table of its
own every worktree's processes get the same pids, and tools name temp files in shared caches after their pid.

There is no `--die-with-parent`: it would kill a whole tree as soon as the shell at its top has ended,
which leaves an agent no grace period. The guard ends what a killed supervisor leaves behind.
"""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from loki.contract.text import one_line
from loki.sandbox import landlock
from loki.sandbox.rules import TMP, Command, Rules, lies_in, named_in_tmp

_DATABASE_SOCKETS = (".s.PGSQL.*", "mysql.sock")
_ACCELERATORS = ("nvidia*", "dri", "kfd", "dxg", "kvm")
# In a user namespace root's files belong to nobody, and ssh refuses to run if it includes such a file.
_SSH_INCLUDES = Path("/etc/ssh/ssh_config.d")
_PROBE_SECONDS = 20


class Bubblewrap:
    name = "bubblewrap"
    replaces_tmp = True

    def __init__(self) -> None:
        self._program = shutil.which("bwrap") or ""
        self._shares_pids = landlock.scopes_signals()
        self.own_generations = 1 if self._shares_pids else 2

    def problem(self) -> str | None:
        """AppArmor, seccomp and container runtimes each forbid some part, so the real command line is tried."""
        if not self._program:
            return "bubblewrap is not installed."
        try:
            with ThreadPoolExecutor(1) as thread:
                done = thread.submit(self._try).result()
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"bubblewrap does not work here ({error})."
        if done.returncode:
            return f"bubblewrap does not work here ({one_line(done.stderr, 200)})."
        return None

    def limits(self) -> list[str]:
        if self._shares_pids:
            return []
        return ["each command has a process table of its own, so a pid is no unique name"]

    def enter(self, command: Command, rules: Rules) -> Command:
        argv = [self._program, *self._machine, *self._mounts(command, rules.resolved())]
        env = dict(command.env)
        for name in command.env:
            if name.startswith("LD_"):  # bubblewrap itself runs outside the fence, and must not load what they name
                argv += ["--setenv", name, env.pop(name)]
        argv += ["--chdir", str(command.cwd), "--", *command.argv]
        if self._shares_pids:
            landlock.scope_signals()
        return replace(command, argv=argv, env=env)

    def _try(self) -> subprocess.CompletedProcess[str]:
        trial = self.enter(Command(["/bin/sh", "-c", ":"], {}, Path("/")), Rules())
        return subprocess.run(
            trial.argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_PROBE_SECONDS
        )

    @cached_property
    def _machine(self) -> list[str]:
        """The options that are the same for every process."""
        options = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        if not self._shares_pids:
            options.append("--unshare-pid")
        for device in _matches(Path("/dev"), _ACCELERATORS):
            options += ["--dev-bind-try", str(device), str(device)]
        if os.getuid() == 0:
            options += ["--cap-drop", "CAP_SYS_ADMIN"]  # with it, root could mount the machine writable again
        elif _SSH_INCLUDES.is_dir():
            options += ["--tmpfs", str(_SSH_INCLUDES)]
        return options

    @cached_property
    def _database_sockets(self) -> list[Path]:
        return _matches(TMP, _DATABASE_SOCKETS)

    def _mounts(self, command: Command, rules: Rules) -> list[str]:
        mounts: dict[Path, list[str]] = {}
        mounts[TMP] = ["--bind", str(rules.tmp), str(TMP)] if rules.tmp else ["--tmpfs", str(TMP)]
        shown = [*self._database_sockets, *_needed_from_tmp(command, rules)]
        shown += [path for path in rules.readable if lies_in(path, rules.hidden)]
        for path in shown:
            if not lies_in(path, rules.writable):
                mounts[path] = ["--ro-bind-try", str(path), str(path)]
        for path in rules.writable:
            mounts[path] = ["--bind-try", str(path), str(path)]
        for path in rules.protected:
            real = path.resolve()
            if lies_in(real, rules.writable):
                mounts[real] = ["--ro-bind-try", str(real), str(real)]
        sealing = []
        for path in rules.hidden:
            if path.is_dir():
                mounts[path] = ["--tmpfs", str(path)]
                sealing += ["--remount-ro", str(path)]
            else:
                mounts[path] = ["--ro-bind", os.devnull, str(path)]  # a device on a plain mount cannot be opened
        options = []
        for path in sorted(mounts):  # a folder comes before what is in it, so the inner rule wins
            options += mounts[path]
        return options + sealing


def _needed_from_tmp(command: Command, rules: Rules) -> set[Path]:
    """The entries of the real `/tmp` that hold something which the command, its variables or the rules name."""
    paths = named_in_tmp("\n".join([*command.argv, *command.env.values()]))
    paths += [command.cwd, *rules.readable, *rules.visible]
    if os.path.isabs(command.argv[0]):
        paths.append(Path(command.argv[0]).resolve())
    entries = {TMP / path.relative_to(TMP).parts[0] for path in paths if TMP in path.parents}
    return {entry for entry in entries if os.path.exists(entry)}


def _matches(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]
