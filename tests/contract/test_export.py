"""The archives are fresh, say what users were promised, and unpack without harm."""

import json

import pytest
from jsonschema import Draft202012Validator, ValidationError

from loki import LokiError
from loki.contract import export
from loki.contract.export import build, typescript
from tests.contract.exported import FIXTURE, documents, validate
from tests.kit.node import tsc

STALE = "The exports are stale: run `python -m tests.regenerate`."
UNORDERED = ("required", "enum", "anyOf", "oneOf", "type")


def canonical(value, key=None):
    """Keys sorted, and arrays only where order means nothing. Python versions differ in how they indent docstrings."""
    if isinstance(value, dict):
        return {
            name: canonical(value[name], name) if name not in ("default", "const") else value[name]
            for name in sorted(value)
        }
    if isinstance(value, list):
        items = [canonical(each) for each in value]
        return sorted(items, key=json.dumps) if key in UNORDERED else items
    return " ".join(value.split()) if key == "description" and isinstance(value, str) else value


def test_the_canonical_form_keeps_the_order_that_has_a_meaning():
    assert canonical({"enum": [2, 1], "description": "a\n  b"}) == canonical({"description": "a b", "enum": [1, 2]})
    for key in ("default", "prefixItems"):
        assert canonical({key: [2, 1]}) != canonical({key: [1, 2]})


@pytest.mark.parametrize("experimental", [False, True])
def test_the_archive_is_fresh(experimental):
    fresh, stored = build.generate(experimental)["json"], documents(experimental)
    assert set(fresh) == set(stored), STALE
    assert [name for name in fresh if canonical(json.loads(fresh[name])) != canonical(stored[name])] == [], STALE
    # From the stored schemas, which have just been found equal, so that no order of theirs counts as a difference.
    texts = typescript.files(build.operations(experimental), stored[export.BUNDLE]["$defs"], experimental)
    assert texts == export.load(experimental)["ts"], STALE


def test_the_fixture_is_the_stable_bundle():
    assert canonical(json.loads(FIXTURE.read_text())) == canonical(documents()[export.BUNDLE]), STALE
    Draft202012Validator.check_schema(documents(True)[export.BUNDLE])


def test_the_stable_export_has_nothing_experimental():
    stable, everything = export.load(False), export.load(True)
    assert everything["json"].keys() - stable["json"].keys() == {"EditTaskRequest.json", "ProcessUse.json"}
    for word in ("editTask", "EditTaskRequest", "ProcessUse", "processes", "xperimental"):
        assert word in json.dumps(everything) and word not in json.dumps(stable)


def test_no_request_can_name_a_command_or_the_fence():
    request = documents(True)["ApiRequest.json"]
    fields = {name for each in request["$defs"].values() for name in each.get("properties", {})}
    assert "dryRun" in fields and fields.isdisjoint({"check", "checks", "setup", "sandbox", "everywhere"})


def test_null_fields_are_required_and_absent_ones_are_not():
    session, error = documents()["Session.json"], documents()["ApiError.json"]
    assert {"prdPath", "pid", "currentPhase", "reason"} <= set(session["required"])
    assert {"startedAt", "completedAt", "agent", "output", "error"} <= set(documents()["Task.json"]["required"])
    assert error["required"] == ["error", "code"]


@pytest.mark.parametrize(
    ("type", "value", "valid"),
    [
        ("StartSessionRequest", {}, True),
        ("StartSessionRequest", {"prdPath": "a", "provider": "codex", "options": {"dryRun": True, "timeout": 9}}, True),
        ("StartSessionRequest", {"options": {"sandbox": False}}, False),
        ("InjectInputRequest", {"sessionId": "a", "input": "b"}, True),
        ("InjectInputRequest", {"sessionId": "a"}, False),
        ("ApiRequest", {"operation": "skip", "params": {"taskId": "a"}}, True),
        ("ApiRequest", {"operation": "editTask", "params": {"taskId": "a"}}, False),
        ("ApiError", {"error": "No.", "code": "CONFLICT"}, True),
        ("ApiError", {"error": "No.", "code": "CONFLICT", "details": None}, False),
        ("TaskFile", {"$schema": "x", "tasks": [{"title": "A"}, {"id": 2, "title": "B", "dependsOn": [1]}]}, True),
        ("TaskFile", {"tasks": [{"id": "a"}]}, False),
        ("Settings", {"max_tokens": 5, "timeout": "2h", "checks": "make", "copy": [".env"], "deploy": {}}, True),
        ("Settings", {"maxTokens": 5}, False),
        ("Provider", "gemini", True),
        ("SessionStatus", "done", False),
    ],
)
def test_what_users_write(type, value, valid):
    if valid:
        validate(value, type)
    else:
        with pytest.raises(ValidationError):
            validate(value, type)


def test_an_export_removes_only_what_an_earlier_one_wrote(tmp_path):
    export.unpack("ts", tmp_path, experimental=True)
    (tmp_path / "Copy.ts").write_bytes((tmp_path / "Task.ts").read_bytes())
    (tmp_path / "ProcessUse.ts").write_text("mine")
    assert export.unpack("ts", tmp_path, index=False).removed == ["EditTaskRequest.ts", "index.ts"]
    assert (tmp_path / "Copy.ts").exists() and (tmp_path / "ProcessUse.ts").read_text() == "mine"
    assert "processes" not in (tmp_path / "AgentSummary.ts").read_text()


@pytest.mark.parametrize("language", ["json", "ts"])
def test_an_export_replaces_its_own_files_and_no_others(tmp_path, language):
    assert export.unpack(language, tmp_path / "a").written == export.unpack(language, tmp_path / "a").written
    out = tmp_path / "b"
    out.mkdir()
    (out / f"Task.{language}").write_text("mine")
    (out / f"Event.{language}").symlink_to(tmp_path / "nowhere")
    with pytest.raises(LokiError, match=f"Event.{language}, Task.{language}"):
        export.unpack(language, out)
    assert len(list(out.iterdir())) == 2 and (out / f"Task.{language}").read_text() == "mine"
    with pytest.raises(LokiError, match="cannot be written"):
        export.unpack(language, out / f"Task.{language}")


def test_prettier_gets_the_written_files_and_no_others(empty):
    prettier, out = empty.bin / "prettier", empty.root / "types"
    empty.write({"types/mine.ts": "mine"})
    with pytest.raises(LokiError, match="not a program"):
        export.unpack("ts", out, prettier="prettier")
    prettier.write_text('#!/bin/sh\nshift; for file; do echo "// formatted" >> "$file"; done\n')
    prettier.chmod(0o755)
    assert empty.loki("schema", "ts", "--out", "types", "--prettier", "prettier", "--no-index").returncode == 0
    assert [path.name for path in out.iterdir() if not path.read_text().endswith("// formatted\n")] == ["mine.ts"]
    assert not (out / "index.ts").exists()
    prettier.write_text("#!/bin/sh\necho 'bad config' >&2; exit 2\n")
    with pytest.raises(LokiError, match="bad config"):
        export.unpack("ts", out, prettier="prettier")


@pytest.mark.slow
def test_both_exports_compile_and_their_unions_discriminate(tmp_path):
    export.unpack("ts", tmp_path / "stable")
    export.unpack("ts", tmp_path / "next", experimental=True)
    (tmp_path / "use.ts").write_text("""
        import type { ApiRequest, Event, LokiClient, Session } from "./stable/index.js";
        import type * as next from "./next/index.js";
        declare const event: Event, request: ApiRequest, session: Session, stable: LokiClient, loki: next.LokiClient;
        if (event.type === "task:failed") event.data.attempt satisfies number;
        if (request.operation === "inject") request.params.input satisfies string;
        session.pid satisfies number | null;
        loki.editTask({ taskId: "a" });
        // @ts-expect-error
        stable.editTask({ taskId: "a" });
        // @ts-expect-error
        if (event.type === "phase:started") event.data.attempt;
        // @ts-expect-error
        stable.start({ options: { checks: ["true"] } });
    """)
    flags = ["--noUnusedLocals", "--noUncheckedIndexedAccess", "--exactOptionalPropertyTypes", "--skipDefaultLibCheck"]
    done = tsc(*flags, "--noEmit", "use.ts", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
