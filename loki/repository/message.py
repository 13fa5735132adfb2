"""Text from agents and specs, made safe for commits and pull requests.

A forge obeys what it reads there: it closes issues, notifies people, skips CI and credits authors. A zero-width space
inside such an instruction leaves it readable for people and means nothing to the forge.
"""

import re

_BREAK = "\u200b"
# Each pattern matches up to the place where the instruction is broken.
_INSTRUCTIONS = re.compile(
    r"""
      (?<![A-Za-z0-9]) @ (?=\w)                                   # a mention, but not an email address
    | (?<!&) \# (?=\d)                                            # a reference to an issue
    | \b GH (?=-\d)
    | \b (?: clos | fi(?=x) | resolv | implemen )                 # a keyword that closes an issue by its URL or key
      (?= [a-z]* [:*_\s]+ (?:issues?\s+)? (?: [<\[(]* https?:// | [A-Z]\w+-\d ) )
    | \b sk (?= ip [\s_-] [\w -]{1,30} \\?\] )                    # [skip ci], [skip actions]
    | \b sk (?= ip \\?\] )                                        # [ci skip]
    | \b no (?= \\?[\s_-] ci (?![a-z]) )                          # [no ci], ***NO_CI***
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Such a line would be a trailer, a footer that starts a major release, or the end of the message for `git am`.
_TRAILER = re.compile(r"^(?=[ \t*]*(?:[a-z]+(?:-\w+)+[ \t]*:|(?-i:BREAKING[ -]CHANGE))|---)", re.I | re.MULTILINE)


def inert(text: str) -> str:
    """Return text that a forge shows and does not obey."""
    return _INSTRUCTIONS.sub(rf"\g<0>{_BREAK}", text)


def inert_body(text: str) -> str:
    """Return inert text in which no line can pass for a trailer."""
    return _TRAILER.sub("> ", inert(text))


def commit_message(title: str, body: str, trailers: list[str]) -> str:
    """Return a whole message. Only `trailers`, which are Loki's own, mean anything to a program."""
    paragraphs = [inert(title), inert_body(body).strip(), "\n".join(trailers)]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph) + "\n"
