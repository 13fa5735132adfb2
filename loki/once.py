"""A cached property for objects that several threads share."""

import threading
from collections.abc import Callable
from typing import Any, cast


class once[T]:
    """Like `functools.cached_property`, which would do the work again in each thread that comes meanwhile."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self._computing = threading.RLock()
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return cast(T, self)
        known = vars(instance)
        name = self._compute.__name__
        with self._computing:
            if name not in known:
                known[name] = self._compute(instance)
        return cast(T, known[name])
