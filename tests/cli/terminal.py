"""A real pseudo-terminal, and an emulator that shows what a person would see in it."""

import fcntl
import os
import pty
import select
import subprocess
import sys
import termios
import time
from contextlib import suppress

import pyte

OWN_SCREEN = b"\x1b[?1049h"
BACK = b"\x1b[?1049l"
_SWITCHES = [(OWN_SCREEN, BACK), (b"\x1b[22;0t", b"\x1b[23;0t")]  # the second saves the title and puts it back


class _Screen(pyte.Screen):
    def select_graphic_rendition(self, *attributes, private=False):
        """The private form is a question about the keyboard, which Gemini CLI asks and pyte does not know."""
        if not private:
            super().select_graphic_rendition(*attributes)


class Terminal:
    patience = 30
    """The seconds for which a test waits for something to show."""

    def __init__(self, project, *args, size=(80, 24), program=(sys.executable, "-m", "loki"), **env):
        self.screen = _Screen(*size)
        self._stream, self.raw = pyte.ByteStream(self.screen), b""
        self._ours, self._theirs = pty.openpty()
        self._modes = termios.tcgetattr(self._theirs)
        self.resize(*size)
        self.process = subprocess.Popen(
            [*program, *args],
            cwd=project.root,
            env={**project.env, "TERM": "xterm-256color", **env},
            stdin=self._theirs,
            stdout=self._theirs,
            stderr=self._theirs,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()
        os.close(self._theirs)

    def hang_up(self):
        if self._ours is not None:
            os.close(self._ours)
        self._ours = None

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        self.screen.erase_in_display(2)
        termios.tcsetwinsize(self._ours, (lines, columns))

    def type(self, keys):
        os.write(self._ours, keys.encode())

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    @property
    def bells(self):
        """How often the bell has rung. The same byte also ends each title."""
        return self.raw.count(b"\a") - self.raw.count(b"\x1b]0;")

    @property
    def has_read_all(self):
        return not select.select([self._theirs], [], [], 0)[0]

    @property
    def is_restored(self):
        paired = all(self.raw.count(on) == self.raw.count(off) for on, off in _SWITCHES)
        return paired and not self.screen.cursor.hidden and termios.tcgetattr(self._theirs) == self._modes

    def read_until(self, condition):
        deadline = time.monotonic() + self.patience
        while True:
            met = condition()
            if self._read(0 if met else 0.02):
                continue
            if met:
                return
            assert time.monotonic() < deadline, f"the condition never came true:\n{self.text}"

    def shows(self, *texts):
        self.read_until(lambda: all(text in self.text for text in texts))

    def exit_code(self):
        self.read_until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def _read(self, timeout):
        data = b""
        if select.select([self._ours], [], [], timeout)[0]:
            with suppress(OSError):
                data = os.read(self._ours, 65536)
        self.raw += data
        for switch in (OWN_SCREEN, BACK):  # the emulator has only one screen
            data = data.replace(switch, b"\x1b[2J\x1b[H")
        self._stream.feed(data)
        return data
