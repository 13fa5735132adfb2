import json
import subprocess

import jsonschema
import pytest

from tests.kit import clis
from tests.kit.standin import StandIn
from tests.providers.rig import Rig, no_fence
from tests.providers.setups import merge

SETTINGS_FILES = (
    ".claude/settings.json",
    ".codex/config.toml",
    ".codex/auth.json",
    ".gemini/settings.json",
    ".gemini/trustedFolders.json",
    ".gemini/policies/auto-saved.toml",
)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The HOME of the CLI, and of the adapter that works out its state paths."""
    home = tmp_path / "agent-home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture
def no_loop_watch(monkeypatch):
    """For a test that sends one step in many forms."""
    monkeypatch.setattr("loki.providers.loops.WARN_AFTER", 10**6)
    monkeypatch.setattr("loki.providers.loops.END_AFTER", 10**6)


@pytest.fixture
def model():
    with StandIn() as server:
        yield server


@pytest.fixture(scope="session")
def codex_protocol(tmp_path_factory):
    """Checks a message against the schema that the pinned Codex prints, which allows misspelt keys."""
    folder = tmp_path_factory.mktemp("codex-schema")
    env = {"HOME": str(folder), "PATH": str(clis.bin_folder("codex"))}
    subprocess.run(["codex", "app-server", "generate-json-schema", "--out", folder], env=env, check=True)
    names = ("ClientRequest", "ClientNotification", "JSONRPCError")
    requests, notifications, errors = (json.loads((folder / f"{name}.json").read_text()) for name in names)

    def check(message):
        if "result" in message:
            return
        if "error" in message:
            schema = errors
        elif "id" in message:
            schema = requests
        else:
            schema = notifications
        jsonschema.Draft7Validator(schema).validate(message)
        if schema is requests and message["params"] is not None:
            (shape,) = (each for each in schema["oneOf"] if each["properties"]["method"]["enum"] == [message["method"]])
            params = schema["definitions"][shape["properties"]["params"]["$ref"].rpartition("/")[2]]
            assert any(set(message["params"]) <= set(each["properties"]) for each in params.get("oneOf", [params]))

    return check


@pytest.fixture
def real(request, model, home, tmp_path):
    """Rigs a real CLI in a git repository. No turn may change the user's settings."""
    if problem := no_fence():
        pytest.skip(problem)
    checked = []

    def settings():
        return {name: (home / name).read_bytes() for name in SETTINGS_FILES if (home / name).exists()}

    def make(cli, provider=None, version=None, **options):
        def environment(login="key"):
            env = model.environment(cli, home, login, version)
            if cli == "gemini" and version:  # it retries in silence, which would take a test over half a minute
                merge(home / ".gemini/settings.json", {"general": {"maxAttempts": 1}})
            return env

        rig = Rig(provider or cli, tmp_path, environment(), **options)
        rig.env_for = environment
        rig.version = version
        for folder in (rig.cwd, rig.checkout):
            subprocess.run(["git", "init", "-q", folder], env=rig.env, check=True)
        run = rig.run

        def run_and_compare(*args, **kwargs):
            before = settings()
            result = run(*args, **kwargs)
            after = settings()
            assert {name: after[name] for name in before} == before
            return result

        rig.run = run_and_compare
        if cli == "codex" and not version:
            checked.append((rig, request.getfixturevalue("codex_protocol")))
        return rig

    yield make
    for rig, check in checked:
        for line in rig.sent:
            check(json.loads(line))
