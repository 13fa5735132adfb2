"""A stand-in for GitHub's API on loopback, for running the real `gh` with no account.

    with GitHub() as github:
        github.add_issue(7, "Export loans", body="As CSV.", labels=["ready"], comments=["With a header."])
        github.connect(project)  # `gh` on its PATH, a remote, a dummy token and this server's address
        project.loki("start", "--issue", "7")

`gh` talks plain HTTP to the host `github.localhost`, and this server is its proxy for every address, so no request
leaves the machine. The git remote `github` tells `gh` the repository and is never used by git, while `origin` is the
bare repository at `github.remote`. `pulls.Forge` adds pull requests.

To teach it more, add to `operations` a function from a GraphQL operation's variables to its `data`, under the
operation's name, or to `routes` a function from a REST request's body to its answer, under "METHOD /path". A request
that it has no answer for is raised when the `with` block ends. `requests` lists the names of all that were made.
"""

import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

HOST = "github.localhost"
OWNER = "acme"
NAME = "library"
PAGE = 100

_REPOSITORY = {
    "url": f"http://{HOST}/{OWNER}/{NAME}",
    "id": "R_1",
    "name": NAME,
    "owner": {"login": OWNER},
    "viewerPermission": "WRITE",
    "defaultBranchRef": {"name": "main"},
}
_GH = shutil.which("gh")  # found on import, before a fixture gives the test another PATH


class NotFound(Exception):
    """Raised by an operation, it becomes a GraphQL error with this message."""


class GitHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issues = {}
        self.requests = []
        self.unanswered = []
        self.remote = None
        self.routes = {"GET /": lambda body: {}}
        self.operations = {
            "UserCurrent": lambda variables: {"viewer": {"login": "tester"}},
            "SearchType_enumValues": lambda variables: {"SearchType": {"enumValues": [{"name": "ISSUE"}]}},
            "IssueByNumber": self._issue_by_number,
            "IssueList": self._issue_list,
            "IssueSearch": self._issue_search,
            "CommentsForIssue": self._more_comments,
            "RepositoryInfo": lambda variables: {"repository": _REPOSITORY},
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        assert not self.unanswered, f"The stand-in has no answer for {self.unanswered}"

    def connect(self, project):
        if not _GH:
            pytest.skip("needs gh, the GitHub CLI")
        (project.bin / "gh").symlink_to(_GH)
        address = f"http://127.0.0.1:{self.server_port}"
        project.setenv(GH_HOST=HOST, HTTP_PROXY=address, HTTPS_PROXY=address)
        project.setenv(GH_NO_UPDATE_NOTIFIER="1", GH_TELEMETRY="false", DO_NOT_TRACK="1")
        # With GH_TOKEN in its place, `gh auth status` would try the token at github.com as well.
        settings = project.home / ".config/gh"
        settings.mkdir(parents=True)
        (settings / "config.yml").write_text('version: "1"\n')
        (settings / "hosts.yml").write_text(f"{HOST}:\n  user: tester\n  oauth_token: dummy\n")
        self.remote = project.folder / "remote.git"
        project.git("init", "-q", "--bare", "-b", "main", str(self.remote))
        project.git("remote", "add", "github", f"http://{HOST}/{OWNER}/{NAME}.git")
        project.git("remote", "add", "origin", str(self.remote))
        project.git("push", "-qu", "origin", "main")

    def add_issue(self, number, title, body="", state="OPEN", labels=(), comments=(), kind="issues"):
        """A comment is its text, or a dict of its fields. With `kind="pull"` it is a pull request."""
        self.issues[number] = {
            "__typename": "Issue" if kind == "issues" else "PullRequest",
            "id": f"I_{number}",
            "number": number,
            "title": title,
            "body": body,
            "state": state,
            "url": f"http://{HOST}/{OWNER}/{NAME}/{kind}/{number}",
            "author": {"login": "reporter"},
            "labels": {"nodes": [{"name": label} for label in labels], "totalCount": len(labels)},
            "comments": [_comment(each if isinstance(each, dict) else {"body": each}) for each in comments],
        }

    def answer(self, method, path, body):
        """The status and the JSON for one request."""
        if path != "/graphql":
            name = f"{method} {path}"
            handler = self.routes.get(name)
        else:
            named = re.search(r"\b(?:query|mutation)\s+(\w+)", body["query"])
            name = named[1] if named else body["query"][:80]
            handler = self.operations.get(name)
        self.requests.append(name)
        if not handler:
            self.unanswered.append(name)
            return 404, {"message": "Not Found"}
        if path != "/graphql":
            return 200, handler(body)
        try:
            return 200, {"data": handler(body.get("variables") or {})}
        except NotFound as error:
            return 200, {"data": None, "errors": [{"type": "NOT_FOUND", "message": str(error)}]}

    def _issue_by_number(self, variables):
        number = variables["number"]
        if number not in self.issues:
            raise NotFound(f"Could not resolve to an issue or pull request with the number of {number}.")
        return {"repository": {"hasIssuesEnabled": True, "issue": _with_first_comments(self.issues[number])}}

    def _issue_list(self, variables):
        found = [issue for issue in self._newest_first() if issue["state"] in variables["states"]]
        page = _page(found, variables.get("endCursor"), variables["limit"])
        return {"repository": {"hasIssuesEnabled": True, "issues": page}}

    def _issue_search(self, variables):
        terms = re.findall(r'\b(label|state):(?:"((?:[^"\\]|\\.)*)"|([^\s()]+))', variables["query"])
        found = self._newest_first()
        for key, quoted, bare in terms:
            value = json.loads(f'"{quoted}"') if quoted else bare
            if key == "state":
                found = [issue for issue in found if issue["state"] == value.upper()]
            else:
                found = [issue for issue in found if {"name": value} in issue["labels"]["nodes"]]
        page = _page(found, variables.get("after"), variables["limit"])
        page["issueCount"] = page.pop("totalCount")
        return {"repository": {"hasIssuesEnabled": True}, "search": page}

    def _more_comments(self, variables):
        issue = self.issues[int(variables["id"].removeprefix("I_"))]
        return {"node": {"comments": _page(issue["comments"], variables["endCursor"], PAGE)}}

    def _newest_first(self):
        issues = [self.issues[number] for number in sorted(self.issues, reverse=True)]
        return [_with_first_comments(issue) for issue in issues if issue["__typename"] == "Issue"]


def _comment(fields):
    return {"author": {"login": "reader"}, "authorAssociation": "NONE", "isMinimized": False, **fields}


def _with_first_comments(issue):
    return {**issue, "comments": _page(issue["comments"], None, PAGE)}


def _page(nodes, cursor, size):
    start = int(cursor or 0)
    end = start + min(size, PAGE)
    more = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
    return {"nodes": nodes[start:end], "totalCount": len(nodes), "pageInfo": more}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.answer(self.command, urlsplit(self.path).path, json.loads(sent or "null"))
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-OAuth-Scopes", "repo, read:org")
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_CONNECT = do_GET

    def log_message(self, *_):
        pass
