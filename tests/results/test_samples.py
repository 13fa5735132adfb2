"""What real tools printed for small projects, with the project's folder renamed to /project and stacks shortened.

Node 20.20, Python 3.11, Go 1.26, Cargo and Clippy 1.95, Jest 30.5, Vitest 4.1, Ruff 0.17, Flake8 7.5, mypy 2.5,
Pyright 1.1.414, ESLint 10.17, TypeScript 7.1, CMake 3.25 and Prettier 3.
"""

import re
from pathlib import Path

import pytest

from loki.results import compare, reports
from loki.results.model import Tally
from loki.results.recorder import Recorder

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def replay(tmp_path):
    def replay(sample, command, code=1, edit=str):
        recorder = Recorder(command, Path("/project"), tmp_path)
        for line in edit((SAMPLES / f"{sample}.txt").read_text()).splitlines():
            recorder.read(line)
        return recorder.finish(code)

    return replay


@pytest.mark.parametrize("sample", ["node-tap", "node-spec"])
def test_node(replay, sample):
    results = replay(sample, "node --test")
    assert results.passed == {"adds", "cart::is empty"}
    assert results.failed == {"breaks", "cart::has a # total", "b.test.js"}
    assert results.skipped == {"later", "cart::ships"}
    assert results.unloaded == {"b.test.js"}
    assert results.whole


@pytest.mark.parametrize("sample", ["jest", "vitest"])
def test_jest_and_vitest_name_a_suite_that_cannot_load(sample):
    tally = Tally()
    reports.read_jest(SAMPLES / f"{sample}.json", tally)
    results = tally.results("/project", whole=True, selective=False)
    assert results.passed == {"a.test.js::adds", "a.test.js::cart::is empty"}
    assert results.failed == {"a.test.js::breaks", "b.test.js"}
    assert results.skipped == {"a.test.js::later"}


def test_ctest(replay):
    results = replay("ctest", "cmake --build b && ctest --test-dir b")
    assert results.passed == {"adds"}
    assert results.failed == {"breaks", "crashes", "missing"}
    assert results.skipped == {"later", "off"}
    assert results.whole
    assert not replay("ctest", "ctest", edit=lambda text: text.partition("%")[0]).whole


def test_unittest(replay):
    verbose = replay("unittest-verbose", "python -m unittest")
    assert verbose.passed == {"test_cart.Cart::test_adds"}
    assert verbose.failed == {"test_cart.Cart::test_breaks", "test_cart.Cart::test_each (n=2)", "test_tax"}
    assert verbose.skipped == {"test_cart.Cart::test_known", "test_cart.Cart::test_later"}
    quiet = replay("unittest", "python -m unittest")
    assert quiet.failed == verbose.failed
    assert quiet.passed == {"unittest::unnamed test"}
    assert quiet.whole


def test_go(replay):
    results = replay("go", "go test ./...")
    assert results.passed == {"shop/cart::TestAdds", "shop/cart::TestBreaks/small"}
    assert results.failed_tests == {"shop/cart::TestBreaks", "shop/cart::TestBreaks/large", "shop/ship::TestPanics"}
    assert results.unloaded == {"shop/tax", "shop/util"}
    assert results.skipped == {"shop/cart::TestLater"}
    assert not results.whole, "a panic has kept TestAfter from running"
    calm = replay("go", "go test ./...", edit=lambda text: re.sub(r"(?s)=== RUN   TestPanics.*\tshop/ship", "", text))
    assert calm.whole


def test_cargo(replay):
    results = replay("cargo", "cargo test --no-fail-fast")
    assert results.passed == {
        "shop src/lib.rs::tests::adds",
        "shop src/lib.rs::tests::refuses",
        "cart tests/cart.rs::adds",
        "shop docs::src/lib.rs - one",
    }
    assert results.failed == {"shop src/lib.rs::tests::breaks"}
    assert results.skipped == {"shop src/lib.rs::tests::later"}
    assert results.whole
    assert not replay("cargo-stopped", "sh test.sh").whole
    quiet = replay("cargo-quiet", "cargo test -q --no-fail-fast")
    assert len(quiet.passed) == 4
    assert quiet.failed == {"tests::breaks"}


@pytest.mark.parametrize(
    ("sample", "command"), [("node-empty", "node --test"), ("unittest-empty", "python -m unittest")]
)
def test_a_green_run_of_no_tests_has_collected_nothing(replay, sample, command):
    assert replay(sample, command, code=0).collected_nothing


FINDINGS = [
    ("ruff", "ruff check", 2, "app.py::F811 Redefinition of unused `f` from line #"),
    ("ruff-concise", "ruff check", 2, "app.py::F401 `os` imported but unused"),
    ("ruff-format", "ruff format --check", 1, "app.py::unformatted: File would be reformatted"),
    ("flake8", "flake8", 2, "app.py::F401 'os' imported but unused"),
    ("mypy", "mypy .", 3, 'app.py::Name "f" already defined on line # [no-redef]'),
    ("mypy-pretty", "mypy .", 3, 'app.py::Incompatible return value type (got "str", expected "int") (2)'),
    ("pyright", "pyright", 3, 'app.py::Type "Literal[\'a\']" is not assignable to return type "int"'),
    ("eslint", "npx eslint .", 1, "app.js::'missing' is not defined no-undef"),
    ("prettier", "prettier --check .", 1, "eslint.config.mjs::warn"),
    ("tsc", "tsc", 1, "app.ts::TS2322: Type 'string' is not assignable to type 'number'."),
    ("tsc-pretty", "tsc", 1, "app.ts::TS2322: Type 'string' is not assignable to type 'number'."),
    ("go-vet", "go vet ./...", 1, 'util/util.go::fmt.Printf format %d has arg "x" of wrong type string'),
    ("clippy", "cargo clippy -- -D warnings", 1, "src/lib.rs::unneeded `return` statement"),
]


@pytest.mark.parametrize(("sample", "command", "number", "one"), FINDINGS, ids=[row[0] for row in FINDINGS])
def test_findings_are_the_same_after_their_lines_have_moved(replay, sample, command, number, one):
    results = replay(sample, command)
    assert len(results.findings) == number
    assert one in results.failed
    assert results.whole == (sample != "go-vet"), "go vet did not look at a package that does not compile"
    moved = replay(sample, command, edit=lambda text: re.sub(r"(?<=[:( ])(\d)(?=[:,\s])", r"4\1", text))
    assert moved.failed == results.failed


def test_one_more_finding_of_an_old_kind_is_new(replay):
    once = replay("tsc", "tsc")
    twice = replay("tsc", "tsc", edit=lambda text: text + text.replace("(1,", "(9,"))
    assert len(compare.new_failures(once, twice)) == 1
    renamed = replay("tsc", "tsc", edit=lambda text: text.replace("app.ts", "main.ts"))
    assert not compare.new_failures(once, renamed)


def test_output_that_looks_like_a_finding_counts_only_if_a_linter_runs(replay):
    assert not replay("mypy", "python build.py").failed


def test_a_run_that_is_cut_off_anywhere_before_its_summary_is_not_whole(replay):
    for sample, command, summary in [
        ("node-tap", "node --test", "# duration_ms"),
        ("unittest-verbose", "python -m unittest", "FAILED ("),
        ("cargo-stopped", "cargo test", "test result"),
    ]:
        end = (SAMPLES / f"{sample}.txt").read_text().index(summary)
        for cut in range(0, end, 97):
            assert not replay(sample, command, edit=lambda text, cut=cut: text[:cut]).whole
