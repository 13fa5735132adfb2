"""The exports as they ship, and an independent validator for them."""

import json
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator

from loki.contract import export
from loki.contract.export import build

FIXTURE = Path(__file__).with_name("stable.schema.json")


def regenerate():
    """The archives in the package, and the readable copy of the stable bundle."""
    build.write_archives()
    FIXTURE.write_text(export.load(False)["json"][export.BUNDLE], encoding="utf-8")


@cache
def documents(experimental=False):
    return {name: json.loads(text) for name, text in export.load(experimental)["json"].items()}


def validate(value, type, experimental=False):
    """Against the type's own file. `Task[]` is a list that must not be empty. A key that it lacks is a failure."""
    if type.endswith("[]"):
        assert isinstance(value, list) and value
        for each in value:
            validate(each, type[:-2], experimental)
    else:
        _validator(type, experimental).validate(value)


@cache
def _validator(type, experimental):
    if type == "string":
        return Draft202012Validator({"type": "string"})
    schema = json.loads(json.dumps(documents(experimental)[f"{type}.json"]))
    for each in (schema, *schema.get("$defs", {}).values()):
        if "properties" in each:
            each["additionalProperties"] = False
    return Draft202012Validator(schema)
