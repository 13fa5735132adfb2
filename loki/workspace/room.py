"""Describes a worktree to a visitor, who runs their own program in it. This blocks."""

import fnmatch
import os

from loki import providers
from loki.contract.errors import conflict
from loki.contract.text import command_line
from loki.contract.visits import Room
from loki.core.progress import ProviderConversation
from loki.providers.base import Attachable
from loki.workspace.base import Caller
from loki.workspace.machine import Machine
from loki.workspace.worktree import Worktree

_NOT_FOR_PEOPLE = ("CI", "LOKI_ROLE", "LOKI_ATTEMPT", "TMPDIR")


def describe(machine: Machine, worktree: Worktree, caller: Caller, conversation: ProviderConversation | None) -> Room:
    """The visitor gets a check's variables, so that a test run by hand reaches the worktree's own database."""
    env = dict(machine.command_spec(worktree, caller).env)
    argv: list[str] = []
    if conversation and conversation.provider and conversation.id:
        adapter = providers.load(conversation.provider, machine.settings)
        if not isinstance(adapter, Attachable):
            cause = f"Loki cannot open a conversation of the provider {conversation.provider}."
            raise conflict(
                cause, f"`{command_line('loki', 'shell', caller.task_id or '')}` opens a shell in its files."
            )
        opening = adapter.interactive(conversation.id)
        argv = opening.argv
        for pattern in adapter.login_needs(machine.checkout).variables:
            env |= {name: os.environ[name] for name in fnmatch.filter(os.environ, pattern)}
        env |= opening.env
    names = sorted({*env, *os.environ}.difference(_NOT_FOR_PEOPLE))
    changes = {name: env.get(name) for name in names if env.get(name) != os.environ.get(name)}
    return Room(path=str(worktree.path), variables=changes, argv=argv)
