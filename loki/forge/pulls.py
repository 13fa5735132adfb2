"""Opens, reads and changes pull requests."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from loki.forge.api import Api
from loki.forge.route import Route

_LONGEST_WAIT = 3600  # GitHub's limits start anew each hour
_TO_DRAFT = "mutation ToDraft($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }"
_TO_READY = (
    "mutation ToReady($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
)


@dataclass(frozen=True)
class Pull:
    number: int
    node_id: str
    url: str
    body: str
    base_branch: str
    is_open: bool
    is_merged: bool
    is_draft: bool
    has_conflicts: bool
    commit: str


class Pulls:
    def __init__(self, route: Route) -> None:
        self.api = Api(route.base.repo.root, route.address.host, _LONGEST_WAIT)
        self.repository = f"repos/{route.address.path}"
        self._route = route

    def get(self, number: int) -> Pull:
        return _pull(self.api.get(f"{self.repository}/pulls/{number}"))

    def open_for(self, branch: str) -> Pull | None:
        found = self.api.get(f"{self.repository}/pulls?state=open&head={quote(self._head(branch), safe='')}")
        return _pull(found[0]) if found else None

    def create(self, branch: str, title: str, body: str, draft: bool) -> Pull:
        base = self._route.base_branch
        fields = {"head": self._head(branch), "base": base, "title": title, "body": body, "draft": draft}
        return _pull(self.api.write("POST", f"{self.repository}/pulls", fields))

    def set_body(self, pull: Pull, body: str) -> None:
        self.api.write("PATCH", f"{self.repository}/pulls/{pull.number}", {"body": body})

    def set_draft(self, pull: Pull, draft: bool) -> None:
        self.api.graphql(_TO_DRAFT if draft else _TO_READY, id=pull.node_id)

    def _head(self, branch: str) -> str:
        return f"{self._route.head_owner}:{branch}"


def _pull(found: dict[str, Any]) -> Pull:
    return Pull(
        number=found["number"],
        node_id=found["node_id"],
        url=found["html_url"],
        body=found["body"] or "",
        base_branch=found["base"]["ref"],
        is_open=found["state"] == "open",
        is_merged=bool(found.get("merged_at")),
        is_draft=bool(found.get("draft")),
        has_conflicts=found.get("mergeable") is False,  # null while GitHub works it out, and absent in a list
        commit=found["head"]["sha"],
    )
