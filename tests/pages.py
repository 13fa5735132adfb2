"""The parts of the manual that are drawn from the code. Each stands between two marker comments."""

import re
from pathlib import Path

from loki.contract.settings import Settings, Table
from loki.core.life import SESSION_MOVES
from loki.core.task import TASK_MOVES

ROOT = Path(__file__).parent.parent


def diagram(moves):
    arrows = [f"    {state.__name__} --> {target.__name__}" for state, row in moves.items() for target in row]
    return "\n".join(["```mermaid", "stateDiagram-v2", f"    [*] --> {next(iter(moves)).__name__}", *arrows, "```"])


def setting_rows(table, prefix=""):
    for name, field in table.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Table):
            yield from setting_rows(field.annotation, f"[{name}] ")
            continue
        default = field.get_default(call_default_factory=True)
        shown = "" if default in (None, [], {}) else str(default).lower()
        if field.annotation is float:  # a duration
            shown = f"{default // 60}m" if default % 60 == 0 else f"{default}s"
        yield f"| `{prefix}{field.alias or name}` | {shown} | {field.description} |"


PARTS = {
    "session states": lambda: diagram(SESSION_MOVES),
    "task states": lambda: diagram(TASK_MOVES),
    "settings": lambda: "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *setting_rows(Settings)]),
}


def filled(name):
    return re.sub(
        r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{PARTS[found[2]]()}\n{found[3]}",
        (ROOT / name).read_text(encoding="utf-8"),
        flags=re.S,
    )
