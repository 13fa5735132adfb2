"""Rewrites the files that are made from the code. A test fails when one of them has drifted.

python -m tests.regenerate              # all that `FILES` lists, and the schema exports
python -m tests.regenerate --picture    # docs/live-view.svg, from a real session; it differs on each run
"""

import argparse
from functools import partial

from loki.cli.completing import Shell, script
from tests.cli import reference
from tests.contract import exported
from tests.pages import ROOT, filled

FILES = {
    "completions/loki.bash": partial(script, Shell.BASH),
    "completions/_loki": partial(script, Shell.ZSH),
    "completions/loki.fish": partial(script, Shell.FISH),
    "docs/commands.md": reference.commands,
    **{name: partial(filled, name) for name in ("docs/architecture.md", "docs/settings.md")},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--picture", action="store_true")
    files = FILES
    if parser.parse_args().picture:
        from tests.cli import picture

        files = {"docs/live-view.svg": picture.svg}
    for name, make in files.items():
        (ROOT / name).write_text(make(), encoding="utf-8")
        print(name)
    exported.regenerate()


if __name__ == "__main__":
    main()
