"""Conflicts in which both sides only add are merged without a model. All others stay conflicts."""

import json
import random

import pytest

from loki.repository.additions import text
from loki.repository.git import Git

# The file, a frame with `@` where both sides add, what each adds, and what must stand there afterwards.
MERGED = [
    ("CHANGELOG.md", "Changes\n=======\n\n@- old\n", "- a\n", "- b\n", "- a\n- b\n"),
    ("CHANGELOG.md", "# Log\r\n@", "- a\r\n", "- b\r\n", "- a\r\n- b\r\n"),
    ("CHANGELOG.md", "# Log\n- old@", "\n- a", "\n- b", "\n- a\n- b"),
    ("CHANGELOG.md", "# Log\n\n@## 1.0\n", "## New\n\n- a\n\n", "## New\n\n- b\n\n", "## New\n\n- a\n- b\n\n"),
    ("NEWS.rst", "@1.0\n---\n", "New\n---\n\n- a\n\n", "New\n---\n\n- b\n\n", "New\n---\n\n- a\n- b\n\n"),
    (
        "CHANGELOG.md",
        "## New\n@",
        "\n### Added\n\n- a\n\n### Fixed\n\n- b\n",
        "\n### Fixed\n\n- c\n",
        "\n### Added\n\n- a\n\n### Fixed\n\n- b\n- c\n",
    ),
    ("README.md", "- old\n@", "\n## More\n\nText.\n", "- b\n", "- b\n\n## More\n\nText.\n"),
    (
        "README.md",
        "# Use\n@",
        "\n## a\n\n### Example\n\n```\n# a\n```\n",
        "\n## b\n\n### Example\n\n```\n# b\n```\n",
        "\n## a\n\n### Example\n\n```\n# a\n```\n\n## b\n\n### Example\n\n```\n# b\n```\n",
    ),
    ("m.py", "import abc\n@\nX = 1\n", "import re\nimport sys\n", "import os\nimport re\n", "sorted"),
    ("m.py", "from x import a@\n", ", d", ", b, d", ", b, d"),
    ("m.py", "from x import a@\n", ", d", ", b", ", b, d"),
    ("m.js", "import { a, @z } from './x';\n", "d, ", "b, ", "b, d, "),
    ("m.py", '__all__ = ["a"@]\n', ', "c, d"', ', "b"', ', "c, d", "b"'),
    ("m.py", "PLUGINS = [@]\n", "a", "b", "a, b"),
    ("m.py", "X = 1\n@", "\n\n@cache\ndef a():\n    return 1\n", "\n\n@cache\ndef b():\n    return 1\n", "both"),
    ("m.js", "function x() {\n}\n@", "\nfunction a() {\n  go();\n}\n", "\nfunction b() {\n  go();\n}\n", "both"),
    ("m.py", "class A:\n    x = 1\n@", "\n\ndef f():\n    pass\n", "\n    def m(self):\n        pass\n", "swapped"),
    ("p.json", '{\n  "a": 1@\n}\n', ',\n  "b": 2', ',\n  "c": {"d": 3, "b": 4}', "both"),
    (
        "p.json",
        '{\n  "deps": {@}\n}\n',
        '\n    "a": "1"\n  ',
        '\n    "b": "1"\n  ',
        '\n    "a": "1",\n    "b": "1"\n  ',
    ),
    ("p.toml", "[a]\nx = 1\n@", "\n[b]\nx = 1\n", "y = 2\n", "swapped"),
    ("p.toml", "[a]\nx = 1\n@", "\n[b]\nx = 1\n", "\n[c]\nx = 1\n", "both"),
    ("ci.yml", "steps:\n@", "  - name: a\n    run: x\n", "  - name: b\n    run: x\n", "both"),
    (".gitignore", "old\n@", "dist\nout\n", "out\nlog\n", "dist\nout\nlog\n"),
]
# The file, and its text on the base, on the landed side and on the task's.
LEFT = [
    ("m.py", "X = 1\n", "X = 2\n", "X = 3\n"),
    ("m.py", "X = 1\n", "X = 1 + a\n", "X = 1 * b\n"),
    ("m.py", "X = [a, b]\n", "X = [a]\n", "X = [a, b, c]\n"),
    ("m.py", "def f(a): ...\n", "def f(a, b=1): ...\n", "def f(a, c=2): ...\n"),
    ("m.py", "X = 1\n", "X = 1\ndef f():\n    return 1\n", "X = 1\ndef f():\n    return 2\n"),
    ("m.py", "X = 1\n", "X = 1\nLIMIT = 2\n", "X = 1\nLIMIT: int = 3\n"),
    ("m.py", "def f():\n    go()\n", "def f():\n    go()\n    return 1\n", "def f():\n    go()\n    return 2\n"),
    ("m.py", "if a:\n    x\n", "if a:\n    x\nelse:\n    y\n", "if a:\n    x\nelse:\n    z\n"),
    ("m.py", "if a:\n    x\n", "if a:\n    x\n    y\nb\n", "if a:\n    x\n    z\nc\n"),
    ("m.ts", "x\n", "x\nexport async function f() {\n  a\n}\n", "x\nexport const f = 1\n"),
    ("m.js", "x = {a: 1}\n", "x = {a: 1, b: 2}\n", "x = {a: 1, b: 3}\n"),
    ("p.json", '{\n"a": 1\n}\n', '{\n"a": 1,\n"b": 2\n}\n', '{\n"a": 1,\n"b": 3\n}\n'),
    ("ci.yml", "a: 1\n", "a: 1\nb:\n  - x\n", "a: 1\nb:\n  - y\n"),
    ("requirements.txt", "a\n", "a\nb==1\n", "a\nb>=2\n"),
    ("README.md", "It is red.\n", "It is red, and big.\n", "It is red, not big.\n"),
    ("main.py", None, "print(1)\n", "print(2)\n"),
    ("README.md", None, "# One\n", "# Two\n"),
]


@pytest.fixture
def git(tmp_path):
    return Git(tmp_path)


@pytest.mark.parametrize(("path", "frame", "landed", "own", "expected"), MERGED)
def test_additions_to_one_place_are_both_kept(git, path, frame, landed, own, expected):
    named = {"both": landed + own, "swapped": own + landed, "sorted": "import os\nimport re\nimport sys\n"}
    versions = [frame.replace("@", added) for added in ("", landed, own)]
    assert text.merge(git, path, *versions) == frame.replace("@", named.get(expected, expected))


@pytest.mark.parametrize(("path", "base", "landed", "own"), LEFT)
def test_all_else_stays_a_conflict(git, path, base, landed, own):
    assert text.merge(git, path, base, landed, own) is None


def test_two_new_changelogs_become_one(git):
    assert text.merge(git, "CHANGELOG.md", None, "# Log\n\n- a\n", "# Log\n\n- b\n") == "# Log\n\n- a\n- b\n"


def test_merged_json_holds_exactly_the_keys_of_both_sides(git):
    dice = random.Random(1)
    merges = 0
    for _ in range(60):
        keys = dice.sample(range(100), 9)
        base = {f"k{key}": dice.choice([1, "a, b", [1, 2], {"x": 1}]) for key in keys[: dice.randint(1, 4)]}
        landed = base | {f"k{key}": dice.choice([2, {"x": 1}]) for key in keys[4 : dice.randint(5, 6)]}
        own = base | {f"k{key}": dice.choice([3, {"x": 1}]) for key in keys[6 : dice.randint(7, 9)]}
        style = {"indent": dice.choice([None, 2]), "sort_keys": dice.random() < 0.5}
        if merged := text.merge(git, "p.json", *(json.dumps(each, **style) for each in (base, landed, own))):
            assert json.loads(merged) == landed | own
            merges += 1
    assert merges > 45
