import json
import subprocess

import jsonschema
import pytest

from loki.sandbox import fence
from tests.kit import clis
from tests.kit.standin import StandIn
from tests.providers.rig import Rig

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
        schema = errors if "error" in message else requests if "id" in message else notifications
        jsonschema.Draft7Validator(schema).validate(message)
        if schema is requests:
            (shape,) = (each for each in schema["oneOf"] if each["properties"]["method"]["enum"] == [message["method"]])
            params = schema["definitions"][shape["properties"]["params"]["$ref"].rpartition("/")[2]]
            assert any(set(message["params"]) <= set(each["properties"]) for each in params.get("oneOf", [params]))

    return check


@pytest.fixture
def real(request, model, home, tmp_path):
    """Rigs a real CLI in a git repository. Afterwards the user's settings must be what they were."""
    if problem := fence.problem():
        pytest.skip(problem)
    made = []

    def settings():
        return {name: (home / name).read_bytes() for name in SETTINGS_FILES if (home / name).exists()}

    def make(cli, provider=None, prepare=None, **options):
        rig = Rig(provider or cli, tmp_path, model.environment(cli, home), **options)
        subprocess.run(["git", "init", "-q", rig.cwd], env=rig.env, check=True)
        if prepare:
            prepare()
        made.append((rig, settings(), cli == "codex" and request.getfixturevalue("codex_protocol")))
        return rig

    yield make
    for rig, before, check in made:
        assert settings() == before
        for line in rig.sent if check else ():
            check(json.loads(line))
