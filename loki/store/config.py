"""Settings: a flag, then `LOKI_<KEY>`, then the repository's `loki.toml`, then the user's `config.toml`."""

import json
import os
import tomllib
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from loki.contract.errors import invalid
from loki.contract.settings import USER_ONLY, Settings, Table
from loki.contract.validation import explain
from loki.store.home import config_file

Layer = dict[str, Any]


def load(root: Path, *above: Layer) -> Settings:
    """The two files, under the layers given. A later layer wins."""
    repository = _read(root / "loki.toml")
    for key in USER_ONLY:
        if key in repository:
            raise invalid(
                f"{root / 'loki.toml'} sets `{key}`, which only the user may set.",
                f"Move it to {config_file()}.",
            )
    return _validate(merge(_read(config_file()), repository, *above), "The options")


def merge(*layers: Layer) -> Layer:
    merged: Layer = {}
    for layer in layers:
        for key, value in layer.items():
            merged[key] = merge(merged.get(key, {}), value) if isinstance(value, dict) else value
    return merged


def from_environment(table: type[Table] = Settings, path: tuple[str, ...] = ()) -> Layer:
    """A table's key is `LOKI_<TABLE>_<KEY>`. A list is JSON or a single item; providers may use commas."""
    layer: Layer = {}
    for name, field in table.model_fields.items():
        key = field.alias or name
        variable = "_".join(("LOKI", *path, key)).upper()
        if isinstance(field.annotation, type) and issubclass(field.annotation, Table):
            if inner := from_environment(field.annotation, (key,)):
                layer[key] = inner
        elif key == "env" and not path:  # a table of variables; other programs set LOKI_ENV
            continue
        elif text := os.environ.get(variable):
            layer[key] = _value_of(key, text)
            _validate({path[0]: layer} if path else layer, variable)
    return layer


def near_misses() -> list[str]:
    """A line for each variable that looks mistyped. Other programs use `LOKI_` too, so it is no error."""
    known = [f"LOKI_{(field.alias or name).upper()}" for name, field in Settings.model_fields.items()]
    given = [name for name in os.environ if name.startswith("LOKI_") and name not in (*known, "LOKI_ATTEMPT")]
    nearest = {name: get_close_matches(name, known, n=1, cutoff=0.9) for name in given}
    return [f"{name} is no setting. Did you mean {near[0]}?" for name, near in nearest.items() if near]


def _value_of(key: str, text: str) -> object:
    if text.startswith("["):
        with suppress(ValueError, RecursionError):  # a shell test, not JSON
            return json.loads(text)
    if key == "fallback":
        return text.replace(",", " ").split()
    return text


def _read(path: Path) -> Layer:
    if not path.is_file():
        return {}
    try:
        layer = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except RecursionError:
        raise invalid(f"{path} is nested too deeply to be settings.", "Correct the file.") from None
    except (ValueError, OSError) as error:
        raise invalid(f"{path} cannot be read as UTF-8 TOML: {error}.", "Correct the file.") from None
    _validate(layer, str(path))
    return layer


def _validate(layer: Layer, source: str) -> Settings:
    try:
        return Settings.model_validate(layer)
    except ValidationError as error:
        raise invalid(f"{source}: {explain(error, Settings)}.", "Correct it and try again.") from None
