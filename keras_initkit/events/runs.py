"""Which step a model has reached, and which run of a `log_dir` its curves belong to.

Within a process we count. Across processes only the optimizer's count of updates is saved with a
model, and it misses the steps that a loss scaler skipped and those before a new `compile`. So each
run holds marks that tie that count, and a checksum of weights, to a step.
"""

import itertools
import weakref
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import keras

from keras_initkit import _keras_private
from keras_initkit_reports import folders, reading

_LONGEST_MARK = 400  # bytes, so that a search for marks can skip every sample


class Mark(NamedTuple):
    step: int  # the next one to run
    updates: int
    architecture: int
    weights: int


@dataclass
class Progress:
    """Where a model stands."""

    step: int
    root: str = ""  # the log_dir that `run` was chosen in
    run: str = ""
    optimizers: tuple[Any, ...] = ()  # weak references
    updates: int = 0  # their count at the last mark
    marked_step: int = 0
    writer: Any = None  # the last to write to `run`: an older one's files would sort too early

    def mark(self, model: Any) -> Mark:
        self.optimizers = tuple(map(weakref.ref, _optimizers(model)))
        self.updates, self.marked_step = _updates(model), self.step
        return Mark(self.step, self.updates, *_checksums(model))


_progress: weakref.WeakKeyDictionary[Any, Progress] = weakref.WeakKeyDictionary()


def locate(model: Any, filesystem: Any, root: str) -> Progress:
    """The step that `model` goes on from, and the folder in `root` that it goes on in."""
    updates, progress = _updates(model), _progress.get(model)
    if progress and progress.optimizers != tuple(map(weakref.ref, _optimizers(model))):
        progress.step += updates  # It was compiled again.
    elif progress and updates >= progress.updates:  # It may have been fitted without a monitor since.
        progress.step = max(progress.step, progress.marked_step + updates - progress.updates)
    else:
        progress = _progress[model] = _search(model, updates, filesystem, root)
    if progress.root != root:
        progress.root, progress.run, progress.writer = root, _runs(filesystem, root)[-1], None
    return progress


def _search(model: Any, updates: int, filesystem: Any, root: str) -> Progress:
    architecture, weights = _checksums(model)
    candidates = []
    for run in reversed(_runs(filesystem, root)[:-1]):
        notes = map(reading.note_in, reading.events(filesystem, run, _LONGEST_MARK))
        marks = [Mark(*note["mark"]) for note in notes if "mark" in note]
        if not any(mark.architecture == architecture for mark in marks):
            continue
        for mark in reversed(marks):
            # Trained weights tell the step even if they were loaded without their optimizer.
            if mark.weights == weights and (mark.updates == updates > 0 or weights != marks[0].weights):
                return Progress(mark.step, root, run)
        # A checkpoint from mid-epoch falls between marks. One that contradicts a mark is a stranger.
        earlier = [mark for mark in marks if mark.updates <= updates]
        if earlier and earlier[-1].updates < updates:
            candidates.append(Progress(earlier[-1].step + updates - earlier[-1].updates, root, run))
    return candidates[0] if len(candidates) == 1 else Progress(updates)


def _runs(filesystem: Any, root: str) -> list[str]:
    """The runs in `root`, and last the folder for a new one: `root`, `root/run_2`, `root/run_3` ..."""
    runs = [root]
    for number in itertools.count(2):
        if not folders.event_files(filesystem, runs[-1]):
            break
        runs.append(f"{root}/run_{number}")
    return runs


def _optimizers(model: Any) -> list[Any]:
    return [value for value in vars(model).values() if isinstance(value, keras.optimizers.Optimizer)]


def _updates(model: Any) -> int:
    """The least of the counts, since a GAN's critic may be updated several times a step."""
    return min(filter(None, map(_keras_private.update_count, _optimizers(model))), default=0)


def _checksums(model: Any) -> tuple[int, int]:
    shapes = sorted(tuple(weight.shape) for weight in model.weights)
    last = [keras.ops.convert_to_numpy(weight).tobytes() for weight in model.trainable_weights[-1:]]
    return zlib.crc32(repr(shapes).encode()), zlib.crc32(b"".join(last))
