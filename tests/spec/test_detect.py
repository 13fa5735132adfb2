import json

import pytest

from loki.spec import detect

PLAIN_TEST, UNIT_TEST = "def test_it(): ...", "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): ..."
PYTEST = {"tests/test_it.py": PLAIN_TEST}
CMAKE = (
    "cmake -S . -B .cache/cmake{} && cmake --build .cache/cmake --parallel 4"
    " && ctest --test-dir .cache/cmake --output-on-failure --no-tests=error"
)


def package(test, lock=None, **more):
    return {"package.json": json.dumps({"scripts": {"test": test}, **more}), **({lock: ""} if lock else {})}


def inside(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def workflow(script, on="pull_request"):
    return {".github/workflows/ci.yml": json.dumps({"on": [on], "jobs": {"a": {"steps": [{"run": script}]}}})}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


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
        ({"CMakeLists.txt": "project(a)"}, None, None),
        ({"CMakeLists.txt": "include(CTest)"}, None, CMAKE.format("")),
        ({"CMakeLists.txt": "enable_testing()", "Makefile": "test:"}, None, "make test"),
        (
            {"CMakeLists.txt": "enable_testing()", "Makefile": "test:"} | workflow("cmake .. -DA=ON -DA_TESTS=ON"),
            None,
            CMAKE.format(" -DA_TESTS=ON"),
        ),
        (
            {"CMakeLists.txt": "enable_testing()", "Makefile": "test:\n\tctest"} | workflow("make test"),
            None,
            "make test",
        ),
        ({"Cargo.toml": "[workspace]"}, None, "cargo test --workspace"),
        ({"go.mod": "module x"}, None, "go test ./..."),
        ({"pom.xml": "", "build.gradle": ""}, None, "mvn -B test"),
        ({"build.gradle.kts": "", "gradlew": "", "app/build.gradle": ""}, None, "sh gradlew --no-daemon test"),
        ({"Shop.sln": "", "t/T.csproj": "xunit"}, None, "dotnet test Shop.sln"),
        ({"src/A.csproj": "", "t/T.csproj": "Microsoft.NET.Test.Sdk"}, None, "cd t && dotnet test T.csproj"),
        ({"Gemfile": "", "spec/models/a_spec.rb": ""}, "bundle install", "bundle exec rspec"),
        ({"Gemfile": "", "test/a_test.rb": "", "bin/rails": ""}, "bundle install", "bin/rails test"),
        ({"Gemfile": "gem 'jekyll'"}, None, None),
        ({"composer.json": '{"a": 1}', "phpunit.xml": ""}, "composer install --no-interaction", "vendor/bin/phpunit"),
        (workflow("node --test lib/"), None, "node --test lib/"),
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
    assert detect.commands(write(tmp_path, files)) == (setup, [check] if check else [])


NPM_WORKSPACE = {
    "package.json": '{"workspaces": ["apps/*", "!apps/old"], "scripts": {"lint": "eslint ."}}',
    "package-lock.json": "",
    **inside("apps/shop", package("", scripts={"test": "jest", "typecheck": "tsc"})),
    **inside("apps/old", package("jest")),
    **inside("apps/web", package("playwright test")),
}
UV_WORKSPACE = {
    "pyproject.toml": 'tool.uv.workspace.members = ["libs/*"]',
    "uv.lock": 'name = "pytest"',
    **inside("libs/a b", {**PYTEST, "pyproject.toml": "[project]"}),
}


@pytest.mark.parametrize(
    ("files", "started_in", "setup", "checks"),
    [
        (NPM_WORKSPACE, "", "npm ci", ["cd apps/shop && npm test", "npm run lint"]),
        (NPM_WORKSPACE, "apps/shop/src", "npm ci", ["cd apps/shop && npm test", "cd apps/shop && npm run typecheck"]),
        (NPM_WORKSPACE, "apps", "npm ci", ["cd apps/shop && npm test", "npm run lint"]),
        (
            {**package("pnpm -r test", "pnpm-lock.yaml"), "pnpm-workspace.yaml": "packages:\n  - 'p/*'\n"}
            | inside("p/a", package("node --test")),
            "p/a",
            "pnpm install --frozen-lockfile",
            ["cd p/a && pnpm test"],
        ),
        (UV_WORKSPACE, "", "uv sync --all-packages", ["cd 'libs/a b' && uv run python -m pytest"]),
        (UV_WORKSPACE, "libs/a b", "uv sync --all-packages", ["cd 'libs/a b' && uv run python -m pytest"]),
        (
            inside("web", package("jest", "package-lock.json")) | inside("api", locked("uv", "[project]")),
            "",
            "(cd web && npm ci) && (cd api && uv sync)",
            ["cd web && npm test", "cd api && uv run python -m pytest"],
        ),
        ({**package("jest"), "android/build.gradle": "", "examples/a/go.mod": ""}, "", None, ["npm test"]),
        (
            {**package("jest"), "api/go.mod": "", **workflow("cd api && go vet ./...")},
            "",
            None,
            ["npm test", "cd api && go test ./...", "cd api && go vet ./..."],
        ),
        (
            {"manage.py": "import django"},
            "",
            None,
            ["python3 manage.py test --noinput", "python3 manage.py makemigrations --check --dry-run"],
        ),
    ],
)
def test_subfolders_and_workspaces(tmp_path, files, started_in, setup, checks):
    assert detect.commands(write(tmp_path, files), started_in) == (setup, checks)


HOOKS = "repos:\n- hooks:\n  - id: ruff-format\n  - {id: types, entry: uv run mypy src, pass_filenames: false}\n"
SCRIPTS = {"test": "npm run lint && jest", "lint": "eslint .", "types": "tsc", "format": "prettier --write ."}


@pytest.mark.parametrize(
    ("files", "lints"),
    [
        ({"pyproject.toml": "[tool.ruff]\n[tool.mypy]"}, ["python3 -m ruff check --no-fix", "python3 -m mypy ."]),
        ({"pyproject.toml": "[tool.ruff]", **workflow("pip install ruff\npytest")}, []),
        ({"setup.py": "", **workflow("ruff check src --fix")}, ["python3 -m ruff check src --no-fix"]),
        ({"setup.py": "", **workflow("flake8", on="release")}, []),
        ({"setup.py": "", **workflow("mypy $(cat files)")}, []),
        ({"setup.py": "", ".gitlab-ci.yml": "lint:\n  script: [black src]"}, ["python3 -m black src --check"]),
        (
            {"setup.py": "", ".pre-commit-config.yaml": HOOKS, **workflow("pre-commit run -a")},
            ["python3 -m ruff format --check", "python3 -m mypy src"],
        ),
        (
            {"setup.py": "", ".pre-commit-config.yaml": HOOKS, ".github/workflows/a.yml": "uses: j178/prek-action@v3"},
            ["python3 -m ruff format --check", "python3 -m mypy src"],
        ),
        ({"tox.ini": "[testenv]\ncommands =\n  flake8 {posargs:a}", **workflow("tox")}, ["python3 -m flake8 a"]),
        ({"setup.py": "", "ci.sh": 'SRC="a b"\nmypy $SRC', **workflow("sh ci.sh")}, ["python3 -m mypy a b"]),
        ({"pyproject.toml": "[tool.ruff]\n[tool.mypy]", "uv.lock": 'name = "mypy"'}, ["uv run mypy ."]),
        (package("", scripts=SCRIPTS) | workflow("npm run lint\nnpm run types\nnpm run format"), ["npm run types"]),
        (
            {"pyproject.toml": "[project]", "uv.lock": 'name = "ty"', **workflow("uv run ty check app")},
            ["uv run ty check app"],
        ),
        (package("", scripts=SCRIPTS) | workflow("node --run types"), ["npm run types"]),
        (package("", scripts=SCRIPTS) | workflow("vp run types"), ["npm run types"]),
        (package("", scripts=SCRIPTS) | workflow("node types"), []),
        (package("", scripts={"lint": "eslint --fix ."}), []),
        ({"Cargo.toml": "[package]", **workflow("cargo clippy ${{ matrix.flags }}")}, ["cargo clippy"]),
        ({"go.mod": "", ".github/workflows/a.yml": "a: &a [*a, {run: [1, {}]}\n", ".travis.yml": "- 1"}, []),
    ],
)
def test_lint_and_type_checks(tmp_path, files, lints):
    assert detect.find(write(tmp_path, files)).lints == lints


def test_a_member_of_a_workspace_gets_the_linters_that_ci_runs_at_the_top(tmp_path):
    files = {"pyproject.toml": "tool.uv.workspace.members = ['api']", "uv.lock": 'name = "pytest"\nname = "mypy"'}
    files |= inside("api", {"pyproject.toml": "", **PYTEST}) | workflow("uv run mypy api/app")
    assert detect.find(write(tmp_path, files), "api").lints == ["uv run mypy api/app"]


def test_tests_get_the_mode_that_ci_sets_and_no_other_variable(tmp_path):
    variables = {"APP_ENV": "production", "DJANGO_SETTINGS_MODULE": "shop.settings.ci", "DATABASE_URL": "test"}
    job = {"env": variables, "steps": [{"run": "APP_ENV='test' DEPLOY_ENV=live pytest"}]}
    files = {"setup.py": "", **PYTEST, ".github/workflows/ci.yml": json.dumps({"jobs": {"a": job}})}
    found = detect.find(write(tmp_path, files))
    assert found.tests == ["APP_ENV=test DJANGO_SETTINGS_MODULE=shop.settings.ci python3 -m pytest"]


def test_what_a_linter_needs_is_installed(tmp_path):
    project = "dependency-groups = {t = ['pytest'], l = ['mypy']}\ntool.uv.default-groups = ['t']\ntool.mypy = {}"
    files = locked("uv", project, lock='name = "pytest"\nname = "mypy"')
    assert detect.find(write(tmp_path, files)).setup == "uv sync --group l"


@pytest.mark.parametrize(
    ("name", "expected"),
    [("test/a_test.exs", True), ("src/CartTest.java", True), ("latest.py", False), ("examples/test_a.py", False)],
)
def test_has_tests(tmp_path, name, expected):
    assert detect.find(write(tmp_path, {name: 'test "it" do'})).has_tests == expected
