"""What people say on a pull request, who of them may give Loki work, and Loki's replies."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

from loki.forge.api import Refused
from loki.forge.pulls import Pulls

_MARK = re.compile(r"<!-- loki: (\S+) -->\s*\Z")
_THREADS = """query ReviewThreads($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    nodes { isResolved comments(first: 1) { nodes { id } } }
    pageInfo { hasNextPage endCursor }
  } } }
}"""


@dataclass(frozen=True)
class Comment:
    key: str
    """It is unique among all kinds of comment."""
    author: str
    is_by_owner: bool
    text: str
    url: str
    thread: int | None = None
    """For a comment on the code: the id of the first one in its thread."""
    place: str = ""
    code: str = ""
    is_resolved: bool = False


class Comments:
    def __init__(self, pulls: Pulls, number: int) -> None:
        self._api = pulls.api
        self._repository = pulls.repository
        self._number = number
        self._may_write: dict[str, bool] = {}

    def read(self) -> list[Comment]:
        """Return the comments on the code, the reviews that ask for something, and the conversation."""
        pull = f"{self._repository}/pulls/{self._number}"
        on_code = self._api.pages(f"{pull}/comments")
        resolved_nodes = self._resolved_nodes() if on_code else set()
        resolved = {each["id"] for each in on_code if each["node_id"] in resolved_nodes}
        found = []
        for each in on_code:
            thread = each.get("in_reply_to_id") or each["id"]
            line = each.get("line") or each.get("original_line")
            place = f"{each['path']}:{line}" if line else each["path"]
            about_code = {"place": place, "code": each["diff_hunk"], "is_resolved": thread in resolved}
            found.append(_comment("code", each, thread=thread, **about_code))
        for each in self._api.pages(f"{pull}/reviews"):
            if each["state"] in ("CHANGES_REQUESTED", "COMMENTED"):
                found.append(_comment("review", each))
        for each in self._api.pages(f"{self._repository}/issues/{self._number}/comments"):
            found.append(_comment("talk", each))
        return [comment for comment in found if comment.text.strip()]

    def mark_of(self, comment: Comment) -> str | None:
        """Return the mark that a reply of Loki's ends in. Only the user's own account can have written one."""
        found = _MARK.search(comment.text)
        return found[1] if found and comment.author == self._login else None

    def may_give_work(self, comment: Comment) -> bool:
        """GitHub calls people members or collaborators who can only read, so it is asked for each one's permission."""
        if comment.is_by_owner or comment.author == self._login:
            return True
        if comment.author not in self._may_write:
            self._may_write[comment.author] = self._permission(comment.author) in ("admin", "write")
        return self._may_write[comment.author]

    def reply(self, thread: int | None, text: str, mark: str) -> None:
        path = f"{self._repository}/issues/{self._number}/comments"
        if thread:
            path = f"{self._repository}/pulls/{self._number}/comments/{thread}/replies"
        self._api.write("POST", path, {"body": f"{text}\n\n<!-- loki: {mark} -->"})

    @cached_property
    def _login(self) -> str:
        """The token of an app, as in GitHub Actions, has no user, and only GraphQL names its bot."""
        login: str = self._api.graphql("query UserCurrent { viewer { login } }")["viewer"]["login"]
        return login

    def _permission(self, author: str) -> str | None:
        """GitHub tells this only to those who can push to the repository."""
        try:
            answer = self._api.get(f"{self._repository}/collaborators/{quote(author)}/permission")
        except Refused as error:
            if error.status in (403, 404):
                return None
            raise
        permission: str = answer["permission"]
        return permission

    def _resolved_nodes(self) -> set[str]:
        """Return the node id of the first comment in each resolved thread."""
        _, owner, name = self._repository.split("/")
        resolved: set[str] = set()
        after = None
        while True:
            data = self._api.graphql(_THREADS, owner=owner, name=name, number=self._number, after=after)
            page = data["repository"]["pullRequest"]["reviewThreads"]
            for thread in page["nodes"]:
                if thread["isResolved"]:
                    resolved.update(first["id"] for first in thread["comments"]["nodes"])
            if not page["pageInfo"]["hasNextPage"]:
                return resolved
            after = page["pageInfo"]["endCursor"]


def _comment(kind: str, found: dict[str, Any], **about_code: Any) -> Comment:
    return Comment(
        key=f"{kind}-{found['id']}",
        author=(found["user"] or {}).get("login", "ghost"),
        is_by_owner=found["author_association"] == "OWNER",
        text=found["body"] or "",
        url=found["html_url"],
        **about_code,
    )
