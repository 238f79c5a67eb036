"""Which step a model has reached, and whether that continues a run of a `log_dir`.

Within a process we count. Across processes, the marks in each run place a model.
"""

import itertools
import os
import weakref
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import keras

from keras_initkit.events import marks, run_folder
from keras_initkit.events.marks import Mark
from keras_initkit.events.run_folder import RunFolder
from keras_initkit.events.writer import RunWriter
from keras_initkit_reports import reading


@dataclass
class Progress:
    """Where a model stands."""

    step: int = 0
    writer: RunWriter | None = None  # Of several processes, only the chief has one.
    owner: tuple[str, int] | None = None  # the writer's log_dir, and its process, since a fork copies it
    optimizers: tuple[Any, ...] = ()  # weak references, as of the last mark
    history: list[Mark] = field(default_factory=list)

    def record(self, model: Any, now: Mark) -> Mark:
        self.optimizers = _optimizers(model)
        self.history.append(now._replace(step=self.step))
        return self.history[-1]

    def went_back(self, now: Mark) -> bool:
        """Whether the model has left the weights of its last mark for those of an earlier one."""
        return now.weights != self.history[-1].weights and marks.matching(self.history, now) is not None


class _Origin(NamedTuple):
    """What the marks in a `log_dir` say of a model."""

    step: int
    certain: bool  # A mark has its weights.
    folder: RunFolder | None = None  # of the run that ends in that mark


_progress: weakref.WeakKeyDictionary[Any, Progress] = weakref.WeakKeyDictionary()


def locate(model: Any, now: Mark, filesystem: Any, root: str, *, is_chief: bool) -> Progress:
    """The step that `model` goes on from, and the writer for its curves in `root`."""
    progress = _progress.setdefault(model, Progress())
    if not is_chief:
        return progress
    owner, counted = (filesystem.unstrip_protocol(root), os.getpid()), _count_on(progress, model, now)
    is_ours = counted is not None and progress.owner == owner
    if is_ours and now.weights == progress.history[-1].weights:
        origin = _Origin(0, certain=False)
    else:  # Even a model that we have followed may hold the weights of another run by now.
        origin = _search(model, now, filesystem, root)
    if origin.certain:
        progress.step = origin.step
    elif counted is not None:
        progress.step = counted
    else:
        earlier = marks.matching(progress.history, now)
        progress.step = earlier.step if earlier else origin.step
    if origin.certain or not is_ours:
        progress.owner, progress.writer = owner, RunWriter(origin.folder or RunFolder(filesystem, root))
    return progress


def _count_on(progress: Progress, model: Any, now: Mark) -> int | None:
    """The step of a model that this process has followed, unless it has gone back since."""
    if not progress.history or progress.went_back(now):
        return None
    last = progress.history[-1]
    interrupted = progress.step - last.step  # batches since the last mark
    recompiled = progress.optimizers != _optimizers(model)
    updates = now.updates if recompiled else now.updates - last.updates
    if interrupted and not updates and now.weights == last.weights:
        return None
    if recompiled:
        return progress.step + updates
    may_skip = any(isinstance(each, keras.optimizers.LossScaleOptimizer) for each in marks.optimizers(model))
    if updates < 0 or (0 < updates < interrupted and not may_skip):  # a backup from mid-epoch
        return None
    return last.step + max(interrupted, updates)  # It may have been fitted without a monitor since.


def _search(model: Any, now: Mark, filesystem: Any, root: str) -> _Origin:
    step, guesses = None, set()
    for run in run_folder.runs_in(filesystem, root):
        files = run_folder.event_files(filesystem, run)  # first, so that a later write shows as a change
        found = list(marks.read_marks(filesystem, run, model, now))
        if mark := marks.matching(found, now):
            step = mark.step
            if mark == found[-1] and run_folder.all_ours(files) and _ends_before(filesystem, run, step):
                return _Origin(step, True, RunFolder(filesystem, root, run, files))
        elif found:
            guesses.update(_steps_between(found, now.updates, filesystem, run))
    if step is not None:
        return _Origin(step, certain=True)
    return _Origin(guesses.pop() if len(guesses) == 1 else now.updates, certain=False)


def _ends_before(filesystem: Any, run: str, step: int) -> bool:
    last = reading.last_step(filesystem, run)
    return last is None or last < step


def _steps_between(found: list[Mark], updates: int, filesystem: Any, run: str) -> list[int]:
    """Where a checkpoint from mid-epoch would lie. Nothing proves that it is this run's."""
    starts = [a for a, b in itertools.pairwise(found) if a.updates < updates < b.updates]
    if found[-1].updates < updates and not _ends_before(filesystem, run, found[-1].step):
        starts.append(found[-1])  # The run was cut off in this epoch.
    return [start.step + updates - start.updates for start in starts[-1:]]


def _optimizers(model: Any) -> tuple[Any, ...]:
    return tuple(map(weakref.ref, marks.optimizers(model)))
