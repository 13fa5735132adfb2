"""A pull request's title, the name of its branch, and its body."""

import re
import unicodedata
from string import Formatter

from loki.contract.errors import invalid
from loki.contract.text import clip, one_line
from loki.repository.git import Git

_TITLE_CHARS = 100
_SLUG_CHARS = 40
_PART_CHARS = 25_000  # GitHub takes 65,536 characters in all
_TEMPLATE_CHARS = 10_000
_FENCED = re.compile(r"^(```|~~~).*?^\1", re.DOTALL | re.MULTILINE)
_FILE_BEGINS = re.compile(r"^<file name=.*>$", re.MULTILINE)
_KIND_OF_DOCUMENT = (
    r"(?:feature |product |implementation )?"
    r"(?:prd|spec|specification|requirements|design|proposal|tasks?|to ?do|plan)(?: document| list)?"
)
_LABEL = re.compile(rf"^{_KIND_OF_DOCUMENT}\s*(?:$|[:\u2013\u2014-]\s+)|\s+[:\u2013\u2014-]?\s*\(?prd\)?$", re.I)
_TEMPLATE = re.compile(r"(?:\.github/|docs/)?pull_request_template(?:\.md|\.txt|/[^/]+\.md)?", re.IGNORECASE)
_SUMMARY_HEADING = re.compile(r"^#+ (?!.*\btypes?\b).*\b(?:summary|description|what|changes)\b.*$", re.I | re.M)


def title(spec: str, subjects: list[str]) -> str:
    """One commit speaks for itself. Several go by the spec's heading, unless that only says what kind of file it is."""
    named = _name_in(spec)
    if named and len(subjects) != 1:
        return one_line(named, _TITLE_CHARS)
    first, *others = subjects or ["Changes"]
    if others:
        return f"{one_line(first, _TITLE_CHARS - 20)}, and {len(others)} more"
    return one_line(first, _TITLE_CHARS)


def branch_name(git: Git, pattern: str, title: str, session_id: str) -> str:
    """Fill in `[pr] branch`."""
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", letters))
    if len(slug) > _SLUG_CHARS:
        slug = slug[: _SLUG_CHARS + 1].rpartition("-")[0]
    try:
        is_known = all(field in (None, "slug", "session") for _, field, _, _ in Formatter().parse(pattern))
        name = pattern.format(slug=slug or session_id, session=session_id) if is_known else ""
    except ValueError:
        name = ""
    if not name or name.startswith("-") or git.run("check-ref-format", f"refs/heads/{name}").code:
        cause = f"`[pr] branch` gives no name for a branch: {one_line(pattern, 80)}"
        raise invalid(cause, "Use a name such as `feature/{slug}`, where `{slug}` and `{session}` are filled in.")
    return name


def template(git: Git, commit: str) -> str:
    """Return the repository's template. Of a folder of them, one is taken only if it is the only one."""
    folders = [name for name in git.paths("ls-tree", "-z", "--name-only", commit) if _may_hold_template(name)]
    paths = git.paths("ls-tree", "-r", "-z", "--name-only", commit, "--", *folders) if folders else []
    found = [path for path in paths if _TEMPLATE.fullmatch(path)]
    single = [path for path in found if "template/" not in path.lower()]
    if not single and len(found) != 1:
        return ""
    text = git.content(commit, (single or found)[0]).decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n")[:_TEMPLATE_CHARS]


def body(template: str, summary: str, report: str) -> str:
    """The summary goes under the template's heading for it, and the report at the end. No box is ticked."""
    heading = _SUMMARY_HEADING.search(template)
    split = heading.end() if heading else 0
    parts = (template[:split], _part("summary", summary), template[split:], _part("report", report))
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"


def updated(body: str, summary: str, report: str) -> str:
    """Renew Loki's two parts. All that people have written around them stays."""
    for name, text in (("summary", summary), ("report", report)):
        if found := re.search(rf"<!-- loki:{name} -->.*?<!-- /loki:{name} -->", body, re.DOTALL):
            body = body[: found.start()] + _part(name, text) + body[found.end() :]
    return body


def _name_in(spec: str) -> str:
    """Look at the first heading of each of the spec's files, and else at the title of its only issue."""
    prose = _FENCED.sub("", spec)
    for file in _FILE_BEGINS.split(prose):
        heading = re.search(r"^# +(.+)", file, re.MULTILINE)
        name = _LABEL.sub("", heading[1].strip(" #\r")) if heading else ""
        if name:
            return name
    issues: list[str] = re.findall(r"^## \d+: (.+)", prose, re.MULTILINE)
    return issues[0] if len(issues) == 1 else ""


def _part(name: str, text: str) -> str:
    inner = clip(text.strip(), _PART_CHARS).replace("<!-- /loki:", "<!-- /loki ")
    return f"<!-- loki:{name} -->\n{inner}\n<!-- /loki:{name} -->"


def _may_hold_template(name: str) -> bool:
    return name.lower() in (".github", "docs") or name.lower().startswith("pull_request_template")
