"""One monitor watching one model, through any number of calls to `fit`."""

import contextlib
import math
import os
import warnings
from collections.abc import Iterator
from typing import Any

from keras_initkit.callbacks.steps import Steps, steps_for
from keras_initkit.callbacks.updates import AwaitedUpdates
from keras_initkit.events import marks, runs
from keras_initkit.events.writer import RunWriter, open_log_dir
from keras_initkit.signal import findings, restarts
from keras_initkit.signal.layout import Array
from keras_initkit.signal.readings import report_of, update_readings
from keras_initkit.signal.sample import Sample, unpack
from keras_initkit.signal.walk import Selector
from keras_initkit_reports.report import Finding, Report

_UNMARKED = "can't take a checksum of the weights, so a checkpoint of them will start a new run"


class Session:
    """Keeps the step count, decides which batches to sample, and passes each sample on."""

    def __init__(
        self, model: Any, log_dir: str | os.PathLike[str], every: int, select: Selector | None, verbose: bool
    ) -> None:
        self.model = model
        self._log_dir, self._every, self._select, self._verbose = log_dir, every, select, verbose
        self._steps: Steps = steps_for(model, select)
        self._writer: RunWriter | None = None
        self._sample: Sample | None = None
        self._awaited: AwaitedUpdates | None = None
        self._findings: list[Finding] = []
        self._faults: set[str] = set()

    @property
    def report(self) -> Report | None:
        return report_of(self._sample, self._findings) if self._sample else None

    def begin_fit(self) -> None:
        if isinstance(self.model.train_function, _Execution):  # An interrupt left it unused.
            self.model.train_function.uninstall()
        self._filesystem, self._root = open_log_dir(self._log_dir, check=self._steps.is_chief)
        self._steps.begin_fit()
        self._located = self._in_step_with_chief = False
        self._awaited = None

    def begin_epoch(self) -> None:
        if not self._located:  # Not sooner: a callback after ours may restore a backup in on_train_begin.
            self._locate()
        self._epoch_is_new = True

    def take_next_execution(self) -> None:
        if isinstance(self.model.train_function, _Execution):
            raise ValueError("`callbacks` holds two VarianceMonitors. Keep one: its `layers` takes a list.")
        if self._steps.plain is not self.model.train_function:  # A callback may even compile in mid-fit.
            self._steps = steps_for(self.model, self._select)
        vars(self.model)["train_function"] = _Execution(self, self._steps)

    def until_sample(self) -> float:
        if self._steps.stopped:
            return math.inf
        until_update = self._awaited.step - self._progress.step if self._awaited else math.inf
        return min(self._until_full_sample(), until_update)

    def advance(self, batches: int, vectors: Array | None = None) -> None:
        if not self._in_step_with_chief:  # All processes must sample the same steps.
            self._progress.step = self._steps.from_chief(self._progress.step)
            self._in_step_with_chief = True
        step, is_full = self._progress.step, not self._until_full_sample()
        self._progress.step += batches
        self._epoch_is_new = False
        while self._steps.warnings:
            self._say_once(*self._steps.warnings.popitem())
        if vectors is not None:
            take = self._take_sample if is_full else self._take_updates
            take(unpack(vectors, self._steps.layouts, step))
        if self._awaited and self._awaited.step < self._progress.step:
            self._awaited = None

    def end_epoch(self, loss: Any) -> None:
        if self._sample and all(found.kind != "non_finite" for found in self._findings):
            self._add(findings.unsampled_non_finite(self._sample, loss, self._progress.step - 1))
        with self._surviving(_UNMARKED):
            self._mark(marks.mark_of(self.model))

    def end_fit(self) -> None:
        if not self._located:
            return
        with self._writing():
            if self._writer and self._sample:
                self._writer.last_picture(self._sample, self._findings)
        # The optimizer may just have swapped in its moving averages, or a callback earlier weights.
        with self._surviving(_UNMARKED):
            if not self._progress.went_back(now := marks.mark_of(self.model)):
                self._mark(now)
        with self._writing():
            if self._writer:
                self._writer.flush()

    def _until_full_sample(self) -> int:
        return 0 if self._epoch_is_new else -self._progress.step % self._every

    def _take_sample(self, sample: Sample) -> None:
        self._sample, self._awaited = sample, AwaitedUpdates.after(sample)
        self._add(findings.find(sample, known=[found.kind for found in self._findings]))
        with self._writing():
            if self._writer:
                self._writer.sample(sample, self._findings)

    def _take_updates(self, later: Sample) -> None:
        if not (self._awaited and self._sample and self._sample.layout.weights == later.layout.weights):
            return
        ratios, self._awaited = self._awaited.take(later)
        self._sample = self._sample.with_updates(ratios)
        readings = update_readings(later.layout, ratios)
        with self._writing():
            if self._writer and readings.scalar_tags:
                self._writer.readings(later.step or 0, readings)

    def _locate(self) -> None:
        now = marks.mark_of(self.model)
        progress = runs.locate(self.model, now, self._filesystem, self._root, is_chief=self._steps.is_chief)
        self._progress, self._writer = progress, progress.writer
        # After a rollback, later findings are about weights that the model no longer has.
        self._findings = [found for found in self._findings if (found.step or 0) < progress.step]
        if restarts.take(self.model):  # Those that still hold will show in the first sample.
            self._findings = []
            if self._writer:
                self._writer.forget_findings()
        self._located = True
        self._mark(now)

    def _mark(self, now: marks.Mark) -> None:
        mark = self._progress.record(self.model, now)
        with self._writing():
            if self._writer:
                self._writer.mark(mark, self._findings)

    def _add(self, news: list[Finding]) -> None:
        self._findings += news
        if self._verbose and self._steps.is_chief:
            for found in news:
                with self._surviving("can't print its findings"):  # a closed pipe, or a full disk
                    print(f"\nVarianceMonitor: {found}", flush=True)

    def _writing(self) -> contextlib.AbstractContextManager[None]:
        return self._surviving(f"can't write to {os.fspath(self._log_dir)!r}, and will keep trying")

    @contextlib.contextmanager
    def _surviving(self, fault: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Remote file systems raise errors of their own.
            self._say_once(fault, f"{type(error).__name__}: {error}")

    def _say_once(self, fault: str, cause: str) -> None:
        if fault not in self._faults:
            self._faults.add(fault)
            message = f"VarianceMonitor {fault}. Training goes on. {cause}".rstrip()
            warnings.warn(message, RuntimeWarning, stacklevel=1)


class _Execution:
    """The model's `train_function` for one call.

    Keras skips `on_train_end` after an error or an interrupt, so anything that stayed installed for
    longer could be left behind on the model.
    """

    def __init__(self, session: Session, steps: Steps) -> None:
        self._session, self._steps = session, steps

    def __call__(self, *args: Any) -> Any:
        self.uninstall()
        return self._steps.execute(self._session, *args)

    def uninstall(self) -> None:
        vars(self._steps.model)["train_function"] = self._steps.plain
