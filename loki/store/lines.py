"""Files that are only appended to, a line at a time."""

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loki.store.home import owner_only


def append(path: Path, data: bytes, *, sync: bool = False) -> None:
    """Append all of `data` or, if the write fails, none."""
    with open(path, "ab", buffering=0, opener=owner_only) as file:
        size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
            if sync:
                os.fsync(file.fileno())
        except OSError:
            if path.is_file():
                file.truncate(size)
            raise


@contextmanager
def mapped(path: Path) -> Iterator[mmap.mmap | bytes]:
    """The file's bytes, of which only the parts that are looked at get read."""
    if not path.exists() or not path.stat().st_size:
        yield b""
        return
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def tail_offset(path: Path, count: int) -> int:
    """Where the last `count` whole lines begin."""
    with mapped(path) as data:
        position = len(data)
        for _ in range(count + 1):
            position = data.rfind(b"\n", 0, position)
            if position < 0:
                break
        return position + 1


def mend(path: Path) -> None:
    """Drop the half line that a crash left at the end. It was never acknowledged."""
    end = tail_offset(path, 0)
    if path.exists() and end < path.stat().st_size:
        os.truncate(path, end)


class Reader:
    """Hands out each whole line once, as the file grows."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self._path = path
        self._offset = offset

    def new_lines(self) -> Iterator[bytes]:
        if not self._path.exists():
            return
        with open(self._path, "rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._offset += len(line)
                yield line
