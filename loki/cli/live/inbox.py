"""Runs calls that block in threads, and brings their results back to the live view's one loop."""

from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from threading import Thread


class Inbox:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._steps: SimpleQueue[Callable[[], object]] = SimpleQueue()

    def post(self, step: Callable[[], object]) -> None:
        """Have the loop take a step. Any thread or signal handler may call it."""
        self._steps.put(step)
        self._wake()

    def take_steps(self) -> None:
        while not self._steps.empty():
            step = self._steps.get()
            step()

    def in_background(self, work: Callable[[], None]) -> Thread:
        """Run `work` in a thread. What it raises is raised in the loop, which puts the terminal back first."""

        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self.post(partial(_raise, error))

        thread = Thread(target=guarded, daemon=True)
        thread.start()
        return thread


def _raise(error: Exception) -> None:
    raise error
