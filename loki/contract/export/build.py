"""Generates what the archives hold."""

import gzip
import json

from loki.contract.export import BUNDLE, MARK, OPENAPI, Archive, archive_path, load, openapi, typescript
from loki.contract.export.schemas import definitions, standalone
from loki.contract.operations import OPERATIONS, Operation

_HEAD = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$comment": MARK}


def operations(experimental: bool) -> list[Operation]:
    return [operation for operation in OPERATIONS if experimental or not operation.experimental]


def generate(experimental: bool) -> Archive:
    chosen = operations(experimental)
    named = definitions(chosen, experimental)
    documents = {f"{name}.json": {**_HEAD, **standalone(schema, named)} for name, schema in named.items()}
    documents[BUNDLE] = {**_HEAD, "title": "Loki", "$defs": named}
    documents[OPENAPI] = openapi.document(chosen, named)
    return {
        "json": {name: json.dumps(document, indent=2) + "\n" for name, document in documents.items()},
        "ts": typescript.files(chosen, named, experimental),
    }


def write_archives() -> None:
    """Write both archives. One that is up to date is left alone, since its bytes depend on the version of zlib."""
    for experimental in (False, True):
        path = archive_path(experimental)
        archive = generate(experimental)
        if not path.exists() or load(experimental) != archive:
            path.write_bytes(gzip.compress(json.dumps(archive).encode(), mtime=0))
