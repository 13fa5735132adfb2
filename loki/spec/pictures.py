"""Takes pictures that are written into a text as base64 out of it, so that they become files to look at."""

import re
from base64 import b64decode
from hashlib import sha256
from mimetypes import guess_extension

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".bmp", ".tif", ".tiff", ".avif", ".heic")

_DIGITS = r"(?:[A-Za-z0-9+/]++|\\/)"  # JSON may escape the slash
_DATA_ADDRESS = re.compile(
    r"data:(?P<type>[\w.+-]{1,40})\\?/(?P<subtype>[\w.+-]{1,80})(?:;[\w-]{1,20}=[\w.-]{1,40}){0,3};base64,"
    rf"(?=[^\s\"')>]{{40}})(?P<data>{_DIGITS}++(?:(?:\n[ \t]*+{_DIGITS}++)++(?=[=\"')>]))?)=*+"
)
"""A `data:` address, which may be wrapped. A very short one is taken for an example, and stays."""


def take_out(text: str) -> tuple[str, dict[str, bytes]]:
    """The text with a file's name in place of each picture, and the pictures by those names."""
    pictures = {}

    def to_name(address: re.Match[str]) -> str:
        try:
            data = b64decode(address["data"] + "==")
        except ValueError:
            return address[0]  # it is cut off
        suffix = guess_extension(f"{address['type']}/{address['subtype']}") or f".{address['subtype']}"
        name = f"embedded-{sha256(data).hexdigest()[:8]}{suffix}"
        pictures[name] = data
        return name

    return _DATA_ADDRESS.sub(to_name, text), pictures
