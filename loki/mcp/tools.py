"""The tools that a client is offered: one for each operation of the registry, and one to go on waiting for a call."""

from collections.abc import Sequence

from mcp.types import Tool, ToolAnnotations

from loki.contract.export.schemas import Schema, definitions, standalone
from loki.contract.operations import Operation

EVENTS_PER_CALL = 100

KEEP_WAITING = Tool(
    name="keep_waiting",
    description="Go on waiting for a call that answered with a `pendingCall`, and get its result.",
    input_schema={
        "type": "object",
        "properties": {"pendingCall": {"type": "string"}},
        "required": ["pendingCall"],
        "additionalProperties": False,
    },
    annotations=ToolAnnotations(read_only_hint=True),
)


def describe(operations: Sequence[Operation], experimental: bool) -> list[Tool]:
    """Describe the operations with the schemas that `loki schema json` exports."""
    offered = [operation for operation in operations if experimental or not operation.experimental]
    named = definitions(offered, experimental)
    return [*(_tool(operation, named) for operation in offered), KEEP_WAITING]


def _tool(operation: Operation, named: dict[str, Schema]) -> Tool:
    schema = standalone(named[operation.params.__name__], named)
    description = operation.summary
    if operation.streams:
        # A tool has one answer, so a stream becomes pages of what has happened so far.
        schema["properties"] = {name: field for name, field in schema["properties"].items() if name != "follow"}
        description = (
            f"The events so far, oldest first, at most {EVENTS_PER_CALL} a call. For more, give the last id as `after`."
        )
    return Tool(
        name=operation.name,
        description=description,
        input_schema=schema,
        annotations=ToolAnnotations(read_only_hint=operation.method == "GET"),
    )
