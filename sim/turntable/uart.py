"""One direction of a serial line."""

import math
from collections.abc import Callable

import simpy


class Wire:
    """Delivers each write when its last stop bit has arrived. Writes queue behind each other."""

    def __init__(
        self,
        env: simpy.Environment,
        byte_s: float,
        deliver: Callable[[bytes], None],
        delay_s: float = 0.0,
    ) -> None:
        self._env = env
        self._byte_s, self._delay_s = byte_s, delay_s
        self._deliver = deliver
        self._free_at_s = -math.inf
        self.delivers_early = False
        """At the first start bit instead."""

    @property
    def queued_s(self) -> float:
        return max(self._free_at_s - self._env.now, 0.0)

    def write(self, data: bytes) -> None:
        now_s = self._env.now
        start_s = max(self._free_at_s, now_s)
        self._free_at_s = start_s + len(data) * self._byte_s
        due_s = (start_s if self.delivers_early else self._free_at_s) + self._delay_s
        arrival = self._env.timeout(due_s - now_s)
        arrival.callbacks.append(lambda _: self._deliver(data))
