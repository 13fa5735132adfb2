"""A JSON Schema in the narrow form that OpenAI's structured output accepts."""

from loki.providers.wire import Json

_KEPT = ("type", "enum", "const", "description")


def strict(schema: Json) -> Json:
    """Every property is required and no other allowed. Bounds and patterns are left to Loki's own validation."""
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}  # nothing may stand beside it
    narrow = {key: schema[key] for key in _KEPT if key in schema}
    for key in ("properties", "$defs"):
        if key in schema:
            narrow[key] = {name: strict(each) for name, each in schema[key].items()}
    if "items" in schema:
        narrow["items"] = strict(schema["items"])
    if "anyOf" in schema:
        narrow["anyOf"] = [strict(each) for each in schema["anyOf"]]
    if "properties" in schema:
        narrow["required"] = list(schema["properties"])
        narrow["additionalProperties"] = False
    return narrow
