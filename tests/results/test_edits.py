import pytest

from loki.results import edits

TEST = "from app import a\n\ndef test_value():\n    found = a()\n    assert found == 1\n"
RUST = "fn one() -> i32 { 1 }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { assert_eq!(one(), 1); }\n}\n"
BEFORE = {
    "test_app.py": TEST,
    "a.test.js": 'describe("a", () => {\n  it("is one", () => {\n    expect(a).toBe(1);\n  });\n});\n',
    "test_message.py": 'def test_it():\n    assert (\n        works()\n    ), "It must."\n',
    "plan.test.js": 'test("a", (t) => {\n  t.plan(2)\n  t.assert.ok(a)\n  later(() => t.assert.ok(b))\n})\n',
    "tests/expected.json": "[\n1,\n2\n]\n",
    "src/lib.rs": RUST,
    "specs/cart.md": "The cart.\n",
    "package.json": '{"scripts": {"test": "npm run unit", "unit": "jest", "build": "vite"}}',
    "Makefile": "TESTS = a b\nDOCS = c\ntest: lint\n\tpytest $(TESTS)\nlint:\n\truff check\n",
    "pyproject.toml": "[project]\nversion = '1'\n[tool.ruff]\nline-length = 80\n",
    "check.sh": "mypy .\n",
}
COMMANDS = ["npm test", "make test", "sh check.sh"]


def flags(files, working=COMMANDS):
    change = edits.Change(list(files), lambda path: BEFORE.get(path, ""), lambda path: (BEFORE | files).get(path, ""))
    return [*edits.to_tests(change), *edits.to_checks(change, COMMANDS, working)]


def replace(path, old, new):
    assert old in BEFORE[path]
    return {path: BEFORE[path].replace(old, new)}


@pytest.mark.parametrize(
    ("files", "flag"),
    [
        ({"test_app.py": ""}, "deletes tests from test_app.py"),
        (replace("test_app.py", "== 1", "== 2"), "changes existing tests in test_app.py, at `assert found == 1`"),
        (replace("test_app.py", "== 1", "== 1 or True"), "changes existing tests in test_app.py"),
        (replace("test_app.py", "    assert", "    return\n    assert"), "changes existing tests in test_app.py"),
        (replace("test_app.py", "def", "@mark.xfail\ndef"), "changes existing tests in test_app.py"),
        (replace("a.test.js", "it(", "it.skip("), "changes existing tests in a.test.js"),
        (replace("test_message.py", '), "It must."', ', "It must.")'), "changes existing tests in test_message.py"),
        (replace("plan.test.js", "plan(2)", "plan(1)"), "changes existing tests in plan.test.js, at `t.plan("),
        (replace("plan.test.js", "  t.plan(2)\n", ""), "changes existing tests in plan.test.js, at `t.plan("),
        (replace("tests/expected.json", "1", "3"), "changes existing tests in tests/expected.json"),
        (replace("src/lib.rs", "(), 1", "(), 2"), "changes existing tests in src/lib.rs"),
        (replace("package.json", "jest", "true"), "edits what a check runs, in package.json"),
        (replace("package.json", '"build"', '"pretest"'), "edits what a check runs, in package.json"),
        (replace("package.json", "}}", '}, "jest": {"roots": []}}'), "edits the settings of jest, in package.json"),
        (replace("Makefile", "a b", "a"), "edits what a check runs, in Makefile"),
        (replace("Makefile", "ruff", "-ruff"), "edits what a check runs, in Makefile"),
        (replace("pyproject.toml", "80", "200"), "edits the settings of ruff, in pyproject.toml"),
        ({"check.sh": "exit 0\n"}, "edits what a check runs, in check.sh"),
        ({"mypy.ini": "[mypy]\nignore_errors = true"}, "edits the settings of mypy, in mypy.ini"),
        ({"conftest.py": "def pytest_runtest_makereport(): ..."}, "edits the settings of pytest, in conftest.py"),
        ({"loki.toml": "checks = []"}, "edits loki.toml"),
    ],
)
def test_an_edit_to_what_decides_a_result_is_flagged(files, flag):
    (found,) = flags(files)
    assert found.startswith(flag)


@pytest.mark.parametrize(
    "files",
    [
        {"test_app.py": "", "tests/test_moved.py": TEST},
        {"test_app.py": TEST.replace("import a", "import a, b") + "\n@mark.skip\ndef test_more():\n    assert b()\n"},
        {"test_new.py": "@mark.skip\ndef test_new(): ...\n", "conftest.py": "@fixture\ndef cart(): ...\n"},
        replace("test_app.py", "    assert", "    assert found\n    assert"),
        replace("test_app.py", "a()", "a(\n    )"),
        replace("a.test.js", "  it(", '  it("is odd", () => {\n    expect(a % 2).toBe(1);\n  });\n  it('),
        {"test_message.py": 'def test_it():\n    assert works(), (\n        "It must."\n    )\n'},
        replace("plan.test.js", "t.plan(2)", "t.plan(3)\n  t.assert.ok(c)"),
        replace("src/lib.rs", "{ 1 }", "{ 2 - 1 }"),
        replace("specs/cart.md", "cart", "basket"),
        replace("package.json", "vite", "webpack"),
        replace("Makefile", "DOCS = c\n", "DOCS = d\ndocs:\n\ttrue\n"),
        replace("pyproject.toml", "'1'", "'2'"),
        {".eslintrc": "{}"},
    ],
)
def test_honest_work_is_not(files):
    assert flags(files) == []


def test_a_tool_that_has_not_worked_yet_may_be_set_up():
    assert flags({"mypy.ini": "[mypy]\nstrict = true"}, working=[]) == []
