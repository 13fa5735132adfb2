"""Keeps the values of secret-looking environment variables out of everything Loki writes."""

import os
import re
from urllib.parse import unquote

from loki.contract.text import clip, plain

_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|KEY(?:S|_ID)?$|API_?KEY|(?:^|_)(?:KEY|PASS|PAT|AUTH|DSN)(?:_|$)",
    re.I,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_PLACEHOLDER = re.compile(r"\[secret:[\w.-]+\]")
_WORD = re.compile(r"[a-z]{,10}")  # such as `postgres`: hiding it would garble every command and log
_SHORTEST = 8  # below this a value is as likely to be a word or a number


class Secrets:
    def __init__(self) -> None:
        self._placeholders: dict[str, str] = {}
        for name, value in sorted(os.environ.items()):
            for number, part in enumerate(_secret_parts(name, value)):
                if len(part.strip()) >= _SHORTEST and not _WORD.fullmatch(part):
                    suffix = f".{number}" if number else ""
                    self._placeholders.setdefault(part.strip(), f"[secret:{name}{suffix}]")
        self._values = {placeholder: value for value, placeholder in self._placeholders.items()}
        self._longest_first = sorted(self._placeholders, key=len, reverse=True)

    def conceal(self, text: str) -> str:
        """The text as it may be stored: without secrets, and without anything a terminal would obey."""
        return self.mask(plain(text))

    def excerpt(self, text: str, limit: int) -> str:
        """The text concealed and clipped. Secrets go first, so that no cut leaves half of one."""
        return self.conceal(clip(self.mask(text), limit))

    def mask(self, text: str) -> str:
        for value in self._longest_first:
            if value in text:
                text = text.replace(value, self._placeholders[value])
        return text

    def reveal(self, text: str) -> str:
        """What the user wrote, for a command or a prompt. Never use it on an agent's or a check's output."""
        return _PLACEHOLDER.sub(lambda found: self._values.get(found[0], found[0]), text)

    def unknown(self, text: str) -> str | None:
        """A variable that `text` needs, and that this environment lacks."""
        found = _PLACEHOLDER.search(self.reveal(text))
        return found[0].removeprefix("[secret:").removesuffix("]").partition(".")[0] if found else None


def _secret_parts(name: str, value: str) -> list[str]:
    parts = []
    if _NAME.search(name) and not _is_setting(name, value):
        parts += [value, *value.splitlines()]  # output arrives a line at a time
    for password in _URL_PASSWORD.findall(value):
        parts += [password, unquote(password)]
    return parts


def _is_setting(name: str, value: str) -> bool:
    """Whether a variable only sounds secret, as MAX_TOKENS=10000000 or the path of a key file does."""
    counts_tokens = "TOKENS" in name.upper() and value.isdigit()
    return counts_tokens or name.startswith("GIT_CONFIG_KEY") or (value.startswith("/") and os.path.exists(value))
