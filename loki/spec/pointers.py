"""The local files that a text may point to, by a link or by their bare path."""

import re
from urllib.parse import unquote

_LINKS = [
    re.compile(r"\]\(\s*+<(?P<target>[^<>\n]{1,500})>"),  # [text](<a file.md>)
    re.compile(r"\]\(\s*+(?P<target>(?:[^()<>\n\"]|\([^()\n]{0,100}\)){1,500}+)[\")]"),  # [text](file.md "title")
    re.compile(r"^ {0,3}\[[^\]\n^]{1,200}\]: *+<?(?P<target>[^\s<>]{1,500})", re.M),  # [label]: file.md
    re.compile(r"\b(?:src|href)=[\"'](?P<target>[^\"'\n]{1,500})[\"']"),  # HTML
    re.compile(r"\[\[(?:file:)?(?P<target>[^\]\[|\n]{1,500}+)[|\]]"),  # Kiro's #[[file:api.yaml]], and wiki links
]
_NAMES = [
    re.compile(r"`(?P<target>[^`\n]{1,300})`"),
    re.compile(r"\"(?P<target>[^\"\n]{1,300})\""),
    re.compile(r"(?P<target>[\w./~:-]++)"),
    re.compile(r"(?P<target>[\w./~:-]++)", re.A),  # in a language without spaces, words touch the path
]
_HAS_SUFFIX = re.compile(r"\.[A-Za-z]\w{0,9}$")
_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]++:|//")


def links(text: str) -> list[str]:
    targets = []
    for pattern in _LINKS:
        for link in pattern.finditer(text):
            target = re.split(r"[#?]", link["target"].strip().removeprefix("file://"))[0]
            targets.append(unquote(target).replace("\\", "/"))
    return _local(targets)


def mentions(text: str) -> list[str]:
    """Whatever looks like the path of a file. Most of them name none that exists."""
    words: dict[str, None] = {}
    for pattern in _NAMES:
        words |= dict.fromkeys(pattern.findall(text))
    trimmed = [word.rstrip(".:") for word in words if "." in word]
    return _local([word for word in trimmed if _HAS_SUFFIX.search(word[-12:])])


def _local(targets: list[str]) -> list[str]:
    return [
        target for target in dict.fromkeys(targets) if target and "\0" not in target and not _ELSEWHERE.match(target)
    ]
