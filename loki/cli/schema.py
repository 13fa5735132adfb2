"""`loki schema`, which exports the contract."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from loki.cli import output
from loki.cli.options import Json
from loki.contract.errors import invalid
from loki.contract.export import unpack
from loki.contract.text import count, some


def schema(
    language: Annotated[
        Literal["json", "ts"],
        Argument(metavar="LANGUAGE", help="`json` for JSON Schema and OpenAPI, `ts` for TypeScript and a client."),
    ],
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder to write to.")],
    experimental: Annotated[bool, Option("--experimental", help="Include what may still change.")] = False,
    no_index: Annotated[bool, Option("--no-index", help="Leave out index.ts.")] = False,
    prettier: Annotated[str | None, Option(metavar="BIN", help="Format the files with this prettier.")] = None,
    as_json: Json = False,
) -> None:
    """Write Loki's types as JSON Schema or TypeScript.

    A file for each type, and a bundle. Files that Loki did not write are never replaced or removed.

    $ loki schema json --out schemas
    $ loki schema ts --out src/loki
    """
    if no_index and language != "ts":
        raise invalid("Only `loki schema ts` writes an index.", "Leave out `--no-index`.")
    result = unpack(language, out, experimental, not no_index, prettier)
    if as_json:
        output.json(result)
        return
    message = f"Wrote {count(len(result.written), 'file')} to {result.folder}."
    if result.removed:
        message += f" Removed {some(result.removed)}, left by an earlier export."
    output.say(message)
