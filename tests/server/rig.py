"""A real `loki serve` on a free port. Every reply that passes through is validated against the exported schemas."""

import json
import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from loki.contract.http import OPT_IN
from tests.contract.exported import documents, validate

EXPERIMENTAL = {OPT_IN: "true"}


class Message(NamedTuple):
    id: str
    event: dict


class Server:
    def __init__(self, project, *args):
        self.project, self.answered = project, set()
        self.process = project.popen(
            "serve", "--port=0", "--json", *args, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        where = json.loads(self.process.stdout.readline())
        validate(where, "ServeResponse")
        self.url, self.token_file = where["url"], where["tokenFile"] and Path(where["tokenFile"])
        self.token = self.token_file.read_text().strip() if self.token_file else project.env["LOKI_API_TOKEN"]
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=60,
            limits=httpx.Limits(max_connections=None),
            trust_env=False,
            verify=False,  # spares loading certificates
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.kill()
        assert self.process.communicate()[1] == ""

    def call(self, method, path, body=None, status=200, **how):
        response = self.http.request(method, path, json=body, **how)
        assert response.status_code == status, response.text
        assert response.headers["content-type"] == "application/json"
        value = response.json()
        if status != 200:
            validate(value, "ApiError")
            return value
        experimental = OPT_IN in response.request.headers
        route = _route(method, response.url.path, experimental)
        schema = route["responses"]["200"]["content"]["application/json"]["schema"]
        item = schema.get("items", schema)
        for each in value if "items" in schema else [value]:
            validate(each, item.get("type") or item["$ref"].rpartition("/")[2], experimental)
        self.answered.add(route["operationId"])
        return value

    def get(self, path, **how):
        return self.call("GET", path, **how)

    def post(self, path, body=None, **how):
        return self.call("POST", path, body, **how)

    @contextmanager
    def stream(self, query="", last=None):
        headers = {"Last-Event-ID": last} if last else {}
        with self.http.stream("GET", f"/api/events?{query}", headers=headers) as response:
            assert response.status_code == 200 and response.headers["content-type"].startswith("text/event-stream")
            self.answered.add("events")
            yield _messages(response.iter_lines())

    def events(self, query="", last=None):
        with self.stream(f"follow=false&{query}", last) as messages:
            return list(messages)

    def raw(self, request_line, *headers, body=b""):
        """A connection on which a request has been sent, and from which nothing is read."""
        connection = socket.create_connection(("127.0.0.1", self.http.base_url.port), timeout=30)
        head = [f"{request_line} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {self.token}", *headers]
        connection.sendall("\r\n".join([*head, "", ""]).encode() + body)
        return connection


def _route(method, path, experimental):
    paths = documents(experimental)["openapi.json"]["paths"]
    (found,) = (
        each for each in paths if re.fullmatch(each.replace("{taskId}", ".+").replace("{sessionId}", r"\w+"), path)
    )
    return paths[found][method.lower()]


def _messages(lines):
    """One that only tells the place has no event."""
    fields = {}
    for line in lines:
        if line:
            name, _, fields[name] = line.partition(": ")
            continue
        if event := "data" in fields and json.loads(fields["data"]):
            validate(event, "Event")
            assert fields["event"] == event["type"]
        if "id" in fields:
            yield Message(fields["id"], event or None)
        fields = {}
