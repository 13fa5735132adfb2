import json

import pytest

from loki.spec import detect

PLAIN_TEST, UNIT_TEST = "def test_it(): ...", "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): ..."
PYTEST = {"tests/test_it.py": PLAIN_TEST}


def package(test, lock=None, **more):
    return {"package.json": json.dumps({"scripts": {"test": test}, **more}), **({lock: ""} if lock else {})}


def locked(tool, table, lock='name = "pytest"'):
    return {**PYTEST, "pyproject.toml": table, f"{tool}.lock": lock}


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        ({}, None, None),
        (package("node --test"), None, "npm test"),
        (package("jest", "package-lock.json"), "npm ci", "npm test"),
        (package("jest", devDependencies={"jest": "*"}), "npm install --no-package-lock", "npm test"),
        (package("vitest", "pnpm-lock.yaml"), "pnpm install --frozen-lockfile", "CI=true pnpm test"),
        (package("jest --watchAll=false", "yarn.lock"), "yarn install --frozen-lockfile", "yarn test"),
        ({**package("jest"), "yarn.lock": "__metadata:"}, "yarn install --immutable", "yarn test"),
        (package("vitest run", "bun.lock"), "bun install --frozen-lockfile", "bun run test"),
        (package('echo "Error: no test specified" && exit 1'), None, None),
        (package("jest --watch"), None, None),
        (package("ng test"), None, None),
        (package("", scripts={"test": "npm run w", "w": "jest --watch", "test:ci": "jest"}), None, "npm run test:ci"),
        ({**PYTEST, "pyproject.toml": "[project]"}, None, "python3 -m pytest"),
        ({"pyproject.toml": "[tool.pytest]", ".venv/test_x.py": PLAIN_TEST}, None, None),
        ({"tests/test_it.py": UNIT_TEST}, None, "python3 -m unittest discover -s tests"),
        ({"tests/test_it.py": UNIT_TEST, "tests/__init__.py": ""}, None, "python3 -m unittest discover"),
        (locked("uv", 'dependency-groups.dev = ["pytest"]'), "uv sync", "uv run python -m pytest"),
        (locked("uv", 'project.optional-dependencies.t = ["pytest"]'), "uv sync --extra t", "uv run python -m pytest"),
        (locked("uv", "[project]", lock=""), "uv sync", "uv run --with pytest python -m pytest"),
        (locked("poetry", "[tool.poetry.group.t.dependencies]"), "poetry install", "poetry run python -m pytest"),
        (locked("pdm", 'dependency-groups.t = ["pytest"]'), "pdm install -G t", "pdm run python -m pytest"),
        ({"Cargo.toml": "[package]", "Makefile": "test:"}, None, "cargo test"),
        ({"Cargo.toml": "[workspace]"}, None, "cargo test --workspace"),
        ({"go.mod": "module x"}, None, "go test ./..."),
        ({"Makefile": "lint test: build\n\ttrue"}, None, "make test"),
        ({"Makefile": "test := 1\n.PHONY: test"}, None, None),
        ({"package.json": "{", "pyproject.toml": "[", "Cargo.toml/x": "", "uv.lock": ""}, None, None),
        (
            {"package.json": '{"scripts": [], "packageManager": 1}', **locked("uv", "tool = 1")},
            "uv sync",
            "uv run python -m pytest",
        ),
    ],
)
def test_commands(tmp_path, files, setup, check):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert detect.commands(tmp_path) == (setup, [check] if check else [])
