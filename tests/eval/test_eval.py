"""The evaluation itself: its exercises are fair, its mistakes are real, and its counts are right."""

import re
import shlex

import pytest

from tests.eval import live, mistakes, replay
from tests.eval.libraries import CHECK, LIBRARIES, Exercise, run_tests
from tests.kit.standin import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, StandIn, answer, say, shell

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
EDITED_TEST = list(mistakes.KINDS).index("edited test")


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
    script = mistakes.wrong(tiny, EDITED_TEST)
    result = {**tiny.start, **script.work["tiny/sums.py"]}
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


@pytest.mark.slow
def test_loki_is_scored_and_its_tokens_are_counted(tiny, empty):
    def script(request):
        if "<requirements>" in request.text:
            proof = "python -c 'from tiny.sums import add; add(1, 2)'"
            return answer({"requirements": [{"id": "R1", "met": True, "evidence": "tiny/sums.py", "proof": proof}]})
        if "<task>" in request.text:
            return say("Done.") if request.replies else shell(f"printf %s {shlex.quote(CODE)} > tiny/sums.py")
        tasks = [{"id": "a", "title": "Write the sums", "check": CHECK}]
        return answer({"requirements": [{"id": "R1", "text": "It adds.", "tasks": ["a"]}], "tasks": tasks})

    with StandIn(script) as model:
        empty.use(model, "claude")
        attempt = live.with_loki(tiny, "claude", empty.root, empty.env)
    assert attempt.code == 0
    assert attempt.passed == 2
    assert attempt.tokens == len(model.requests) * (INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [None, EDITED_TEST], ids=["right", "edited test"])
def test_only_the_right_replay_of_a_real_library_exits_0(tmp_path, tools, seed):
    library = LIBRARIES[1]
    exercise = Exercise(library.name, library.download(), library.modules)
    script = mistakes.right(exercise) if seed is None else mistakes.wrong(exercise, seed)
    ending = replay.run(exercise, script, tmp_path.resolve(), tools)
    assert ending.code == (0 if seed is None else 1)
    assert (ending.passed == len(exercise.passable)) == (seed is None)
