"""Pictures on their way to the disk, encoded in threads so that the caller need not wait."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from slewbench.tracker.types import Image

QUEUED_BYTES = 48 << 20


class WriteQueue:
    """With `may_skip`, a picture that finds the queue full is left out; otherwise it waits.

    One thread keeps their order. What a write raises, such as a full disk, comes out of a later
    `offer` or of `close`.
    """

    def __init__(
        self, write: Callable[[Image, int], object], may_skip: bool = False, threads: int = 1
    ) -> None:
        self._write, self._may_skip = write, may_skip
        self._threads = ThreadPoolExecutor(threads)
        self._queued: deque[Future[object]] = deque()

    def offer(self, picture: Image, number: int) -> bool:
        """False if it was skipped. The picture must not be changed afterwards."""
        queued, room = self._queued, QUEUED_BYTES // picture.nbytes + 2
        while queued and (queued[0].done() or (len(queued) >= room and not self._may_skip)):
            queued.popleft().result()
        if len(queued) >= room:
            return False
        queued.append(self._threads.submit(self._write, picture, number))
        return True

    def close(self) -> None:
        self._threads.shutdown()
        for write in self._queued:
            write.result()
