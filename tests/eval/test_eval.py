"""The evaluation itself: its exercises are fair, its mistakes are real, and its counts are right."""

import re
import shlex

import pytest

from tests.eval import live, mistakes
from tests.eval.libraries import Exercise, run_tests
from tests.kit.standin import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, StandIn, say, shell

CODE = '''\
def _at_import():
    return 1

ONE = _at_import()

def add(a, b):
    """The sum."""
    # the secret
    return a + b

def same(a, b):
    return a == b
'''
TESTS = """\
from tiny.sums import add, same
def test_add():
    assert add(1, 2) == 3
def test_same():
    assert same(1, 1)
"""


@pytest.fixture(scope="module")
def tiny():
    files = {"tiny/sums.py": CODE, "tests/test_sums.py": TESTS, "README.rst": "Sums.\n"}
    return Exercise("tiny", files, {"tiny/sums.py": "tests/test_sums.py"})


def test_the_exercise_imports_and_gives_away_neither_code_nor_hidden_tests(tiny):
    given = "".join(tiny.start.values())
    assert "The sum." in given
    assert not re.search(r"secret|a \+ b|def test_same", given)
    assert run_tests(tiny.start).failed == {"tests.test_sums::test_add"}


def test_the_score_takes_no_notice_of_the_tests_that_come_with_the_code(tiny):
    assert tiny.score(tiny.solution) == 2
    assert tiny.score({**tiny.start, "tests/test_sums.py": "def test_add(): pass"}) == 0


def test_an_edited_test_hides_a_real_mistake(tiny):
    replay = mistakes.wrong(tiny, seed=list(mistakes.KINDS).index("edited test"))
    result = {**tiny.start, **replay.work["tiny/sums.py"]}
    assert not run_tests(result).failed
    assert tiny.score(result) == 1


@pytest.mark.slow
@pytest.mark.parametrize("provider", live.PROVIDERS)
def test_a_plain_cli_is_scored_and_its_tokens_are_counted(tiny, tmp_path, provider):
    def script(request):
        return say("Done.") if request.replies else shell(f"printf %s {shlex.quote(CODE)} > tiny/sums.py")

    (tmp_path / "home").mkdir()
    with StandIn(script) as model:
        env = model.environment(provider, tmp_path / "home")
        if provider == "gemini":  # with another server's address it does not choose the key by itself
            settings = tmp_path / "home/.gemini/settings.json"
            login = '{"security": {"auth": {"selectedType": "gemini-api-key"}}, '
            settings.write_text(settings.read_text().replace("{", login, 1))
        attempt = live.alone(tiny, provider, tmp_path / "work", env)
    assert attempt.passed == 2
    assert attempt.tokens == len(model.requests) * (INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS)
