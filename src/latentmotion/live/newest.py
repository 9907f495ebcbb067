"""Keeps a slow consumer from holding up a live stream."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from threading import Condition, Thread

from latentmotion.live.session import Result

FRESH_SECONDS = 0.05


class _Mailbox:
    """Holds results for a moment, so that a prompt consumer gets all of a burst, and then only the newest."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[float, Result]] = deque()
        self._changed = Condition()
        self._is_behind = self._is_closed = False
        self._error: Exception | None = None

    def fill(self, results: Iterable[Result]) -> None:
        try:
            for result in results:
                with self._changed:
                    self._waiting.append((time.monotonic(), result))
                    self._drop_stale()
                    self._changed.notify()
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._is_closed = True
                self._changed.notify()

    def _drop_stale(self) -> None:
        if self._is_behind or time.monotonic() - self._waiting[0][0] > FRESH_SECONDS:
            self._is_behind = True
            latest = {result.character: (stamp, result) for stamp, result in self._waiting}
            self._waiting[0][1].counts.skipped += len(self._waiting) - len(latest)
            self._waiting = deque(latest.values())

    def take(self) -> Result | None:
        """The next result, or None at the end."""
        with self._changed:
            while not (self._waiting or self._is_closed):
                self._is_behind = False
                self._changed.wait(0.5)  # on Windows, Ctrl-C cannot end a wait with no limit
            if self._waiting:
                self._drop_stale()
                return self._waiting.popleft()[1]
        if self._error:
            raise self._error
        return None


def newest(results: Iterable[Result], stop: Callable[[], None]) -> Generator[Result, None, None]:
    """Compute `results` in a thread, at their own pace. A consumer that falls behind gets each character's
    newest, until it keeps up again. `stop` must end `results`; it is called when the consumer leaves."""
    mailbox = _Mailbox()
    worker = Thread(target=mailbox.fill, args=(results,), daemon=True)
    worker.start()
    try:
        yield from iter(mailbox.take, None)
    finally:
        stop()
        worker.join()
