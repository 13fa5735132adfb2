"""A dry run: what would run, worked out without a provider, a repository or a write."""

from pathlib import Path

from loki.contract.plan import Preview, Reading
from loki.contract.status import TaskStatus
from loki.engine.records.facts import record_of
from loki.engine.records.order import Order
from loki.spec import detect
from loki.store import config
from loki.store.secrets import Secrets


def preview(root: Path, flags: config.Layer, reading: Reading) -> Preview:
    settings, plan = config.load(root, config.from_environment(), flags), reading.plan
    conceal = Secrets().conceal
    tasks = {task.id: task for task in (record_of(spec, "", conceal) for spec in (plan.tasks if plan else []))}
    for task in tasks.values():
        task.status = TaskStatus.PENDING if task.depends_on else TaskStatus.QUEUED
    order = Order(list(tasks.values()))
    found_setup, found_checks = detect.commands(root)
    sources = {
        "the command line" if "checks" in flags else "the settings": settings.checks,
        "the task file": plan and plan.checks,
        "the project" + ", unless the planner names others" * (reading.mode == "plan"): found_checks or None,
    }
    source = next((name for name, checks in sources.items() if checks is not None), None)
    setup = settings.setup or (plan and plan.setup) or found_setup
    return Preview(
        mode=reading.mode,
        summary=reading.summary,
        tasks=[tasks[id].public() for id in order.one_by_one()],
        already_done=reading.already_done,
        longest_chain=order.longest_chain(),
        setup=setup and conceal(setup),
        checks=[conceal(command) for command in sources.get(source or "") or []],
        checks_from=source,
        notices=reading.notices,
    )
