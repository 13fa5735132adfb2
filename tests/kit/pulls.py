"""Pull requests, their comments and their CI for the stand-in API, over local bare repositories.

    with Forge(project) as forge:              # `origin` is acme/library, and has `main`
        forge.ci = lambda commit: [job("tests", "failure", log="boom")]
        forge.comment("maintainer", "Rename it.", path="a.txt")
        project.loki("pr", "--follow")

The paths and the fields are those of GitHub's REST API.
"""

import json
import subprocess
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from tests.kit.github import HOST, NAME, OWNER, PAGE, GitHub

USER = "tester"


def job(name, conclusion, log=""):
    """A check run of GitHub Actions. With no conclusion it still runs."""
    status = "completed" if conclusion else "in_progress"
    about = {"html_url": f"http://{HOST}/job/{name}", "output": {"title": None}, "app": {"slug": "github-actions"}}
    return {"name": name, "status": status, "conclusion": conclusion, "log": log, **about}


class Refusal(Exception):
    """Raised with a status, a message and headers, it becomes the answer."""


class Forge(GitHub):
    def __init__(self, project):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.project = project
        self.pulls = []
        self.on_code = []
        self.reviews = []
        self.talk = []
        self.resolved = set()
        self.permissions = {"maintainer": "write", "reader": "read"}
        self.ci = lambda commit: [job("tests", "success")]
        self.statuses = []
        self.refusals = {}
        """By the end of a path: what its next request is refused with."""
        self._jobs = []
        self.operations |= {
            "ReviewThreads": self._review_threads,
            "ToDraft": lambda variables: self.pull.update(draft=True),
            "ToReady": lambda variables: self.pull.update(draft=False),
        }
        self.connect(project)
        for name in project.git("remote").split():
            project.git("remote", "remove", name)
        self.remote = self.add_remote("origin", OWNER)
        project.git("push", "-qu", "origin", "main")
        project.setenv(LOKI_PR_INTERVAL="0.05")

    @property
    def pull(self):
        return self.pulls[-1]

    @property
    def replies(self):
        return [each for each in (*self.on_code, *self.talk) if each["user"]["login"] == USER]

    def add_remote(self, name, owner):
        address = f"http://{HOST}/{owner}/{NAME}.git"
        self.project.git("init", "-q", "--bare", "-b", "main", str(self.bare(owner)))
        self.project.git("remote", "add", name, address)
        self.project.git("config", f"url.{self.bare(owner)}.insteadOf", address)
        return self.bare(owner)

    def bare(self, owner):
        return self.project.folder / f"{owner}.git"

    def git(self, *args, owner=OWNER):
        return self.project.git(*args, cwd=self.bare(owner))

    def files(self):
        """The files of the latest pull request."""
        owner, branch = self.pull["label"].split(":")
        return self.git("ls-tree", "-r", "--name-only", branch, owner=owner).split()

    def push(self, branch, files):
        """Someone else adds a commit."""
        clone = self.project.folder / f"clone-{len(list(self.project.folder.iterdir()))}"
        self.project.git("clone", "-q", "-b", branch, str(self.remote), str(clone))
        for name, text in files.items():
            (clone / name).write_text(text)
        self.project.git("add", "-A", cwd=clone)
        self.project.git("commit", "-qm", "Their commit", "--author=Other <other@example.com>", cwd=clone)
        self.project.git("push", "-q", cwd=clone)

    def comment(self, author, text, path=None, reply_to=None, review=None):
        """Add a comment on the code, a review in that state, or else a comment to the conversation. Return its id."""
        number = len(self.on_code) + len(self.reviews) + len(self.talk) + 1
        comment = {
            "id": number,
            "node_id": f"C_{number}",
            "user": {"login": author},
            "author_association": "MEMBER" if author in self.permissions else "NONE",
            "body": text,
            "html_url": f"http://{HOST}/comment/{number}",
        }
        if path or reply_to:
            self.on_code.append({**comment, "path": path, "line": 1, "diff_hunk": "+a", "in_reply_to_id": reply_to})
        elif review:
            self.reviews.append({**comment, "state": review})
        else:
            self.talk.append(comment)
        return number

    def rest(self, method, path, query, body):
        """The answer to a request. The handler cuts a list into pages."""
        self.requests.append(f"{method} {path}")
        for ending in [ending for ending in self.refusals if path.endswith(ending)]:
            raise self.refusals.pop(ending)
        match method, *path.removeprefix(f"/repos/{OWNER}/{NAME}").split("/")[1:]:
            case ["GET"]:
                return {"full_name": f"{OWNER}/{NAME}", "default_branch": "main"}
            case "GET", "pulls":
                found = [pull for pull in self.pulls if (pull["label"], pull["state"]) == (query["head"], "open")]
                return [self._current(pull) for pull in found]
            case "POST", "pulls":
                return self._create(body)
            case "GET" | "PATCH", "pulls", number:
                self.pulls[int(number) - 1].update(body or {})
                return self._current(self.pulls[int(number) - 1])
            case "GET", "pulls", _, "comments":
                return self.on_code
            case "GET", "pulls", _, "reviews":
                return self.reviews
            case "GET", "issues", _, "comments":
                return self.talk
            case "POST", "pulls", _, "comments", thread, "replies":
                return {"id": self.comment(USER, body["body"], reply_to=int(thread))}
            case "POST", "issues", _, "comments":
                return {"id": self.comment(USER, body["body"])}
            case "GET", "collaborators", login, "permission":
                if login not in self.permissions:
                    raise Refusal(404, f"{login} is not a user", {})
                return {"permission": self.permissions[login]}
            case "GET", "commits", commit, "check-runs":
                runs = [{**run, "id": len(self._jobs) + place} for place, run in enumerate(self.ci(commit), 1)]
                self._jobs += runs
                return {"check_runs": runs}
            case "GET", "commits", _, "status":
                return {"statuses": self.statuses}
            case "GET", "actions", "jobs", number, "logs":
                return self._jobs[int(number) - 1]["log"]
        self.unanswered.append(f"{method} {path}")
        raise Refusal(404, "Not Found", {})

    def _create(self, fields):
        """Without an owner, GitHub looks for the branch in the repository that gets the pull request."""
        number = len(self.pulls) + 1
        label = fields["head"] if ":" in fields["head"] else f"{OWNER}:{fields['head']}"
        address = f"http://{HOST}/{OWNER}/{NAME}/pull/{number}"
        pull = {**fields, "label": label, "number": number, "node_id": f"PR_{number}", "html_url": address}
        pull |= {"state": "open", "base": {"ref": fields["base"]}, "merged_at": None}
        if not self._current(pull)["head"]["sha"]:
            raise Refusal(422, "Validation Failed", {})
        self.pulls.append(pull)
        return self._current(pull)

    def _current(self, pull):
        owner, branch = pull["label"].split(":")
        command = ["git", "rev-parse", "-q", "--verify", f"refs/heads/{branch}"]
        found = subprocess.run(command, cwd=self.bare(owner), env=self.project.env, capture_output=True, text=True)
        return {**pull, "head": {"sha": found.stdout.strip()}}

    def _review_threads(self, variables):
        firsts = [each for each in self.on_code if not each["in_reply_to_id"]]
        start = int(variables["after"] or 0)
        nodes = [
            {"isResolved": each["id"] in self.resolved, "comments": {"nodes": [{"id": each["node_id"]}]}}
            for each in firsts[start : start + PAGE]
        ]
        more = {"hasNextPage": start + PAGE < len(firsts), "endCursor": str(start + PAGE)}
        return {"repository": {"pullRequest": {"reviewThreads": {"nodes": nodes, "pageInfo": more}}}}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, answer, headers = self._answer()
        body = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        self.send_response(status)
        headers |= {"Content-Type": "text/plain" if isinstance(answer, str) else "application/json"}
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PATCH = do_CONNECT = do_GET

    def _answer(self):
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        sent = json.loads(self._sent() or "null")
        if not address.path.startswith("/repos/"):
            return *self.server.answer(self.command, address.path, sent), {}
        try:
            answer = self.server.rest(self.command, address.path, query, sent)
        except Refusal as refusal:
            status, message, headers = refusal.args
            return status, {"message": message}, headers
        if not isinstance(answer, list):
            return 200, answer, {}
        size = min(int(query.get("per_page", 30)), PAGE)
        end = int(query.get("page", 1)) * size
        link = {"Link": f'<{self.path}>; rel="next"'} if end < len(answer) else {}
        return 200, answer[end - size : end], link

    def _sent(self):
        """`gh` sends what it reads from stdin in chunks."""
        if "Content-Length" in self.headers or "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        sent = b""
        while size := int(self.rfile.readline(), 16):
            sent += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return sent

    def log_message(self, *_):
        pass
