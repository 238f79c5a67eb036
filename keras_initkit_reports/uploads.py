"""Sends to a remote store from a thread, so that training never waits for it."""

import itertools
import os
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")

_PAUSES = (0.5, 2.0)  # seconds before each further attempt at a failed upload
_MOST_KEPT = 10_000  # items, through an outage. A sample takes about 3 KB for each layer.

_busy: set["Uploads[Any]"] = set()


class Uploads(Generic[Item]):
    """Passes items to `send` in order: at each call those that have come in, until they `weigh` 1.

    Items that could not be sent are tried again with the next, and `error` says why.
    """

    def __init__(self, send: Callable[[list[Item]], None], weigh: Callable[[Item], float]) -> None:
        self.error: Exception | None = None
        self._send, self._weigh = send, weigh
        self._pending: list[Item] = []  # Those under way come first.
        self._sent = 0
        self._changed = threading.Condition()

    def add(self, *items: Item) -> None:
        with self._changed:
            self._pending += items
            if self._pending and self not in _busy:
                threading.Thread(target=self._drain, name="initkit-uploads", daemon=False).start()
                _busy.add(self)

    def flush(self) -> None:
        """Return once all that has been added so far is sent, or has failed again."""
        with self._changed:
            goal = self._sent + len(self._pending)
            for _ in range(2):  # The attempts under way may be nearly spent.
                self.add()
                self._changed.wait_for(lambda: self._sent >= goal or self not in _busy)

    def _drain(self) -> None:
        going = True
        while going:
            items = self._next_batch()
            succeeded = self._try(items)
            with self._changed:
                if succeeded:
                    self._sent += len(items)
                    del self._pending[: len(items)]
                else:
                    del self._pending[:-_MOST_KEPT]
                going = succeeded and bool(self._pending)
                if not going:
                    _busy.discard(self)
                self._changed.notify_all()

    def _next_batch(self) -> list[Item]:
        with self._changed:
            weights = itertools.accumulate(map(self._weigh, self._pending))
            return self._pending[: 1 + len(list(itertools.takewhile(lambda weight: weight < 1, weights)))]

    def _try(self, items: list[Item]) -> bool:
        for pause in (0, *_PAUSES):
            time.sleep(pause)
            try:
                self._send(items)
            except Exception as error:  # Remote file systems raise errors of their own.
                failure = error
            else:
                return True
        self.error = failure
        return False


def wait_for_all() -> None:
    for uploads in list(_busy):
        uploads.flush()


def _finish_before_exit() -> None:
    """Python shuts thread pools down before it joins threads, and asyncio needs one to resolve a host.

    Hooks run last to first, so the pools' own must be registered before ours.
    """
    import concurrent.futures.thread  # noqa: F401

    threading._register_atexit(wait_for_all)  # type: ignore[attr-defined]


_finish_before_exit()
if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(after_in_child=_busy.clear)  # A child has none of the threads.
