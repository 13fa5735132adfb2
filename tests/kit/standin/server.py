"""The HTTP side of the stand-in."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.kit import clis
from tests.kit.standin import claude, codex, gemini, opencode
from tests.kit.standin.script import say

DIALECTS = {"claude": claude, "codex": codex, "gemini": gemini, "opencode": opencode}


class StandIn(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, script=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests = []
        self.errors = []
        self.pages = {}
        """The JSON with which a POST to some other path is answered, such as that for a new token."""
        self.tunnels = []
        """The hosts that a CLI has asked for while this server was its proxy. It is never put through."""
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        if self.errors:
            raise self.errors[0]

    def environment(self, provider, home, login="key", version=None):
        """All that the CLI needs to talk to this server. `login` is "key", "subscription" (Claude's) or None."""
        home.mkdir(parents=True, exist_ok=True)
        basics = {"HOME": str(home), "PATH": f"{clis.bin_folder(provider, version)}:/usr/bin:/bin", "LANG": "C.UTF-8"}
        return basics | DIALECTS[provider].environment(self.url, home, login)

    @property
    def as_proxy(self):
        """Variables that send a CLI's requests for other hosts here, where none gets through."""
        return {"HTTPS_PROXY": self.url, "NO_PROXY": "127.0.0.1", "NODE_USE_ENV_PROXY": "1"}

    def reply(self, dialect, request):
        self.requests.append(request)
        try:
            reply = self.script(request)
            status, headers, body = dialect.render(request, reply)
            return status, {**headers, **reply.headers}, body
        except BaseException as error:  # pytest's own failures are no `Exception`
            self.errors.append(error)
            return dialect.render(request, say(f"The script raised {error!r}."))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        size = int(self.headers.get("Content-Length", 0))
        data = self.rfile.read(size)
        if len(data) < size:  # the CLI was killed meanwhile
            return
        dialect = next((each for each in DIALECTS.values() if each.PATH.match(self.path)), None)
        if self.path in self.server.pages:
            self._respond(200, {"Content-Type": "application/json"}, json.dumps(self.server.pages[self.path]))
            return
        if not dialect:
            self.send_error(404)
            return
        request = dialect.parse(self.path, self.headers, json.loads(data))
        self._respond(*self.server.reply(dialect, request))

    def _respond(self, status, headers, text):
        body = text.encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self):
        self.server.tunnels.append(self.path)
        self.send_error(502)

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass
