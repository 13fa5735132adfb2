"""Looks into files of any size."""

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

Content = bytes | mmap.mmap


@contextmanager
def mapped(file: Path) -> Iterator[Content]:
    """Give a file's bytes without reading them into memory. A link, a folder or a deleted file has none."""
    if os.path.islink(file) or not os.path.isfile(file) or not file.stat().st_size:
        yield b""
        return
    with open(file, "rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content


def is_binary(content: Content) -> bool:
    """Tell binary content from text as git does."""
    return b"\0" in content[:8000]
