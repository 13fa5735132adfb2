"""The benchmarks: `python -m tests.bench [NAME]...` prints the tables of docs/performance.md."""

import argparse
import compileall
import os
import platform
from pathlib import Path

import loki
from tests.bench import cluster, commands, lists, race, scale, tokens, work

PARTS = {
    race: ("mixed", "chains", "skewed", "instant", "large"),
    lists: ("lists",),
    tokens: ("tokens", "reuse"),
    scale: ("train", "many", "crowd", "reactions", "rest"),
    work: ("changelog", "line", "project", "ending"),
    commands: ("commands",),
    cluster: ("cluster",),
}


def main():
    names = [name for part in PARTS.values() for name in part]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(names)}; default: all")
    parser.add_argument("--runs", type=int, default=3, help="the median of how many")
    parser.add_argument("--install", action="store_true", help="only fetch the peers, for a later run with no network")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    if arguments.install:
        race.peer_path()
        work.project_archive()
        return
    compileall.compile_dir(Path(loki.__file__).parent, quiet=1)  # as an install does
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
    wanted = set(arguments.names or names).__contains__
    for part, its_names in PARTS.items():
        if any(map(wanted, its_names)):
            part.run(wanted, arguments.runs)


main()
