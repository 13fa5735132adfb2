"""What all contract types have in common."""

from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

EXPERIMENTAL = "x-experimental"


class Model(BaseModel):
    """A public type. Its fields are snake case in Python and camel case in JSON."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,  # a command pays only for the types it uses
        json_schema_serialization_defaults_required=True,
    )


class Input(Model):
    """A type that users write. An unknown key in it is a mistake, not an extension."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def absent(description: str, *, experimental: bool = False) -> Any:
    """A field that is left out of the JSON while it is None."""
    return Field(
        default=None,
        description=description,
        exclude_if=lambda value: value is None,
        json_schema_extra={EXPERIMENTAL: True} if experimental else None,
    )


def is_experimental(field: FieldInfo) -> bool:
    extra = field.json_schema_extra
    return isinstance(extra, dict) and bool(extra.get(EXPERIMENTAL))


def now() -> datetime:
    return datetime.now(UTC)
