"""Tells which values in a variable or in a private file are secrets."""

import os
import re
from urllib.parse import unquote

_SOUNDS_SECRET = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|KEY(?:S|_ID)?$|API_?KEY|(?:^|_)(?:KEY|PASS|PAT|AUTH|DSN)(?:_|$)",
    re.IGNORECASE,
)
# `AUTH_PROVIDER` and `TOKEN_LIFETIME` only speak of a secret. `DB_PASSWORD` is one.
_NAMES_A_SECRET = re.compile(
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|KEY|KEY_BASE|(?<![a-z])(?:PASS|PWD|PAT|AUTH))[_\d]*$",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_WORD = re.compile(r"[a-z]{,10}|development")  # such as `postgres`: hiding it would garble every command and log
_SHORTEST = 8  # below this a value is as likely to be a word or a number
_TOKEN = re.compile(r"[\w+/-]{16,}={,2}", re.ASCII)
_PAIR = re.compile(
    r"""
    (?<![\w.-]) (?P<name> [\w.-]+ ) ["']? [ \t]* (?: =>? | :(?!//) ) [ \t]*
    (?: " (?P<double> (?: [^"\\] | \\. )* ) " | ' (?P<single> [^']* ) ' | (?P<bare> [^\s"'{\[] .* ) )
    """,
    re.VERBOSE | re.ASCII,
)
_MOST_TOKENS = 200  # a file with more holds data, such as ids or checksums


def in_variable(name: str, value: str) -> list[str]:
    """Return what to mask of a variable. A part's place in the list is stored, so the order is fixed."""
    parts = []
    if _SOUNDS_SECRET.search(name) and not _is_setting(name, value):
        parts += [value, *value.splitlines()]  # output arrives a line at a time
    return [part.strip() for part in (*parts, *_passwords(value))]


def in_file(name: str, text: str) -> dict[str, str]:
    """Return the secrets in a file of settings or keys, in any format, each with a name for it."""
    tokens = _random_tokens(text)
    is_data = len(tokens) > _MOST_TOKENS
    found: dict[str, str] = {}
    for pair in _PAIR.finditer(text):
        value = pair["double"] or pair["single"] or re.sub(r"\s+#.*", "", pair["bare"] or "").rstrip(",; \r")
        secrets = _passwords(value)
        if _NAMES_A_SECRET.search(pair["name"]) and not _is_setting(pair["name"], value):
            secrets.append(value)
        if not is_data:
            secrets += _random_tokens(value)
        for secret in secrets:
            found.setdefault(secret, pair["name"])
    for secret in _passwords(text) if is_data else (*_passwords(text), *tokens):
        found.setdefault(secret, name)
    return {secret: its_name for secret, its_name in found.items() if is_distinctive(secret)}


def is_distinctive(value: str) -> bool:
    """Tell whether a value is unlikely to turn up by chance."""
    return len(value) >= _SHORTEST and not _WORD.fullmatch(value)


def is_certain(name: str, value: str, part: str) -> bool:
    """Tell whether a part of a variable is so surely a secret that work which holds it must not land.

    Masking too much costs little, so `in_variable` also gives the value of `AUTH_URL`, or the first line of a key.
    """
    if part in _passwords(value) or _random_tokens(part):
        return True
    return part == value.strip() and bool(_NAMES_A_SECRET.search(name))


def _passwords(text: str) -> list[str]:
    found = []
    for password in _URL_PASSWORD.findall(text):
        found += [password, unquote(password)]
    return found


def _random_tokens(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text.replace("\\n", "\n")) if _looks_random(token)]


def _looks_random(token: str) -> bool:
    """Tell whether a stretch of a token mixes letters and digits as no word or version number does."""
    for stretch in re.findall(r"[A-Za-z0-9]{12,}", token):
        numbers = len(re.findall(r"\d+", stretch))
        mixes_cases = stretch not in (stretch.lower(), stretch.upper())
        if numbers >= 2 or (numbers and mixes_cases and len(stretch) >= 20):
            return True
    return False


def _is_setting(name: str, value: str) -> bool:
    """Tell whether a variable only sounds secret, as MAX_TOKENS=10000000 or the path of a key file does."""
    counts_tokens = "TOKENS" in name.upper() and value.isdigit()
    is_path = value.startswith(("./", "~/")) or (value.startswith("/") and os.path.exists(value))
    return counts_tokens or is_path or name.startswith("GIT_CONFIG_KEY")
