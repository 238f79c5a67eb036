"""The folder of one run, which has one writer at a time, and the move to a new one if another comes.

TensorBoard drops a run's points when a second writer repeats their steps, and its Python loader
follows only one file of a folder. So a writer goes on only while the event files are as it knew them.

Others can take a run over only while it ends in a mark. A write that starts from a mark therefore
holds a claim on the folder. That lasts for the one write, and a claim that a killed process left
behind only sends the next writer to a new run.
"""

import contextlib
import itertools
import random
import re
import time
import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple

from keras_initkit.events import summaries
from keras_initkit_reports import folders
from keras_initkit_reports.records import RecordFiles

_CLAIM = ".claim-"
_ATTEMPTS, _LONGEST_PAUSE = 5, 0.05  # for a claim that another holds too, in seconds


class Entry(NamedTuple):
    records: list[bytes]
    context: list[bytes]  # what a new run needs before `records` to be read on its own
    at_mark: bool  # No readings have followed the last mark.


class RunFolder:
    """Appends to `run`, whose event `files` have these sizes, or else to the first free run of `root`."""

    _ends_in_mark: bool

    def __init__(
        self, filesystem: Any, root: str, run: str | None = None, files: dict[str, int] | None = None
    ) -> None:
        self.is_local = folders.is_local(filesystem)
        self._filesystem, self._root = filesystem, root
        self._enter(run or root, files or {})

    def append(self, entries: list[Entry]) -> None:
        records = [record for entry in entries for record in entry.records]
        if not self._try_append(records, claim=self._ends_in_mark):
            for run in _unused_runs(self._filesystem, self._root):
                self._enter(run, {})
                if self._try_append([*entries[0].context, *records], claim=True):
                    break
        self._ends_in_mark = entries[-1].at_mark

    def _enter(self, run: str, files: dict[str, int]) -> None:
        self._run, self._inherited = run, files
        self._files = RecordFiles(self._filesystem, run, summaries.file_version(), files)
        self._ends_in_mark = True

    def _try_append(self, records: list[bytes], *, claim: bool) -> bool:
        if not self._is_unchanged():
            return False
        if not claim:
            self._files.append(records)
            return True
        with _claim(self._filesystem, self._run) as granted:
            if not (granted and self._is_unchanged()):
                return False
            self._files.append(records)
            return True

    def _is_unchanged(self) -> bool:
        files = event_files(self._filesystem, self._run)
        if self._files.current and self._files.current not in files:  # The folder was cleared.
            return False
        return self._inherited == {name: files[name] for name in files.keys() - self._files.names}


def event_files(filesystem: Any, run: str) -> dict[str, int]:
    """The size of each file in `run` that TensorBoard reads, whoever wrote it."""
    return folders.listing(filesystem, run, "tfevents")


def all_ours(files: dict[str, int]) -> bool:
    return all(name.endswith(folders.SUFFIX) for name in files)


def runs_in(filesystem: Any, root: str) -> list[str]:
    """`root`, then those of `root/run_2`, `root/run_3` ... that exist."""
    names = [name for name in folders.listing(filesystem, root, "run_") if re.fullmatch("run_[0-9]+", name)]
    return [root, *(f"{root}/{name}" for name in sorted(names, key=lambda name: (len(name), name)))]


def _unused_runs(filesystem: Any, root: str) -> Iterator[str]:
    yield root
    taken = folders.listing(filesystem, root, "run_")
    yield from (f"{root}/{name}" for number in itertools.count(2) if (name := f"run_{number}") not in taken)


@contextlib.contextmanager
def _claim(filesystem: Any, run: str) -> Iterator[bool]:
    """Whether we alone may write: each writer puts down a file, then looks for those of the others.

    Unlike exclusive creation, that works on every store.
    """
    for _ in range(_ATTEMPTS):
        name = _CLAIM + uuid.uuid4().hex
        folders.put(filesystem, f"{run}/{name}", b"?")
        try:
            if folders.listing(filesystem, run, _CLAIM).keys() <= {name}:
                yield True
                return
        finally:
            with contextlib.suppress(Exception):  # Failing here would have the records sent twice.
                filesystem.rm_file(f"{run}/{name}")
        time.sleep(random.SystemRandom().uniform(0, _LONGEST_PAUSE))  # The global generator is the user's.
    yield False
