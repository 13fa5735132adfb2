import shlex

import pytest

from loki.cli import manual, table
from tests.regenerate import FILES, ROOT


@pytest.mark.parametrize("name", FILES)
def test_a_generated_file_has_not_drifted(name):
    assert (ROOT / name).read_text(encoding="utf-8") == FILES[name](), "run `python -m tests.regenerate`"


@pytest.mark.parametrize("name", table.COMMANDS)
def test_each_command_has_a_summary_and_examples_that_parse(name):
    text, examples = manual.described(name)
    assert text[0] == table.summary(name) and len(text[0]) <= 66
    assert examples
    for example in examples:
        words = shlex.split(example[example.index(f"loki {name}") :].partition(")")[0])[2:]
        end = next((at for at, word in enumerate(words) if word in ("&&", "|", ">")), None)
        table.build(name).make_context(name, words[:end])
