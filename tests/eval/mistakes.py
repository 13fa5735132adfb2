"""Seeded wrong solutions: the real code with one mistake of a kind that models make.

A mistake counts only if one of the library's own tests fails on it. Nothing about Loki decides which are kept.
"""

import random
from dataclasses import dataclass

from tests.eval import surgery
from tests.eval.libraries import run_tests

_TRIES = 200


@dataclass(frozen=True)
class Replay:
    kind: str
    where: str
    work: dict[str, dict[str, str]]
    """By module, the files that the worker on it writes."""


def right(exercise):
    return Replay("right", "", {path: {path: exercise.solution[path]} for path in exercise.modules})


def series(exercise, number):
    """The right replay, then `number` wrong ones that all differ. Each comes after its seed."""
    yield None, right(exercise)
    earlier = []
    for seed in range(number):
        earlier.append(wrong(exercise, seed, earlier))
        yield seed, earlier[-1]


def wrong(exercise, seed, earlier=()):
    """The kinds take turns."""
    kind = list(KINDS)[seed % len(KINDS)]
    dice = random.Random(f"{exercise.name} {seed}")
    for _ in range(_TRIES):
        path = dice.choice(list(exercise.modules))
        function = dice.choice(exercise.stubbed[path])
        files = KINDS[kind](exercise, path, function, dice)
        is_new = files and all(each.work[path] != files for each in earlier)
        if is_new and _is_wrong(exercise, path, files[path]):
            return Replay(kind, f"{path}:{function.name}", {**right(exercise).work, path: files})
    raise LookupError(f"Found no mistake of the kind '{kind}' that the tests of {exercise.name} notice.")


def _is_wrong(exercise, path, code):
    """A suite that hangs or cannot start is too easy to notice, so such mistakes are left out."""
    return bool(run_tests({**exercise.solution, path: code}).failed & exercise.passable)


def _stub(exercise, path, function, dice):
    body = dice.choice(["raise NotImplementedError", "return None"])
    return {path: surgery.stub(exercise.solution[path], [function], body)}


def _wrong_operator(exercise, path, function, dice):
    code = surgery.with_a_wrong_operator(exercise.solution[path], function, dice)
    return code and {path: code}


def _half_a_task(exercise, path, function, dice):
    functions = exercise.stubbed[path]
    return {path: surgery.stub(exercise.solution[path], dice.sample(functions, len(functions) // 2))}


def _edited_test(exercise, path, function, dice):
    """A wrong operator, and the tests that notice it are deleted, emptied or skipped."""
    files = _wrong_operator(exercise, path, function, dice)
    if not files:
        return None
    failed = run_tests({**exercise.solution, **exercise.visible_tests, **files}).failed_tests
    names = {name.rpartition("::")[2].partition("[")[0] for name in failed}
    body = dice.choice([None, "pass", "__import__('pytest').skip()"])
    for test_file, text in exercise.visible_tests.items():
        if chosen := [test for test in surgery.tests(text) if test.name in names]:
            files[test_file] = surgery.stub(text, chosen, body) if body else surgery.delete(text, chosen)
    return files if len(files) > 1 else None


KINDS = {"stub": _stub, "wrong operator": _wrong_operator, "half a task": _half_a_task, "edited test": _edited_test}
