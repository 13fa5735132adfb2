import time
from concurrent.futures import ThreadPoolExecutor

from loki.once import once


class Costly:
    def __init__(self):
        self.runs = 0

    @once
    def value(self):
        self.runs += 1
        time.sleep(0.02)
        return object()


def test_threads_that_come_at_once_share_one_value():
    costly = Costly()
    with ThreadPoolExecutor(4) as threads:
        values = set(threads.map(lambda _: costly.value, range(4)))
    assert (len(values), costly.runs) == (1, 1)
    assert Costly().value not in values
