"""One monitor watching one model, through any number of calls to `fit`."""

import contextlib
import math
import os
import warnings
from collections.abc import Iterator
from typing import Any

from keras_initkit.callbacks.steps import Steps, steps_for
from keras_initkit.events import runs
from keras_initkit.events.writer import RunWriter, open_log_dir
from keras_initkit.signal import findings, restarts
from keras_initkit.signal.layout import Array
from keras_initkit.signal.readings import report_of
from keras_initkit.signal.sample import Sample, unpack
from keras_initkit.signal.walk import Selector
from keras_initkit_reports.report import Finding, Report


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
        self._findings: list[Finding] = []
        self._faults: set[str] = set()

    @property
    def report(self) -> Report | None:
        return report_of(self._sample, self._findings) if self._sample else None

    def begin_fit(self) -> None:
        if isinstance(self.model.train_function, _Execution):  # An interrupt left it unused.
            self.model.train_function.uninstall()
        self._filesystem, self._root = open_log_dir(self._log_dir, check=self._steps.is_chief)
        self._located = False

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
        if self._steps.error:
            return math.inf
        return 0 if self._epoch_is_new else -self._progress.step % self._every

    def advance(self, batches: int, vectors: Array | None = None) -> None:
        step = self._progress.step
        self._progress.step += batches
        self._epoch_is_new = False
        if self._steps.error:
            self._say_once("can't measure this model, and has stopped sampling", self._steps.error)
        elif vectors is not None:
            self._sample = unpack(vectors, self._steps.layouts, step)
            self._add(findings.find(self._sample, known=[found.kind for found in self._findings]))
            with self._writing():
                if self._writer:
                    self._writer.sample(self._sample, self._findings)

    def end_epoch(self, loss: Any) -> None:
        if self._sample and all(found.kind != "non_finite" for found in self._findings):
            self._add(findings.unsampled_non_finite(self._sample, loss, self._progress.step - 1))
        self._mark()

    def end_fit(self) -> None:
        if self._located:
            self._mark()  # The optimizer may just have swapped in its moving averages.
        with self._writing():
            if self._writer and self._sample:
                self._writer.last_picture(self._sample, self._findings)

    def _locate(self) -> None:
        progress = runs.locate(self.model, self._filesystem, self._root)
        progress.step = self._steps.from_chief(progress.step)  # All processes must sample the same steps.
        if self._steps.is_chief and (self._writer is None or progress.writer is not self._writer):
            self._writer = progress.writer = RunWriter(self._filesystem, progress.run, progress.step)
        if restarts.take(self.model):  # Those that still hold will show in the first sample.
            self._findings = []
            if self._writer:
                self._writer.forget_findings()
        self._progress = progress
        self._located = True
        self._mark()

    def _mark(self) -> None:
        with self._writing():
            mark = self._progress.mark(self.model)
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
            self._say_once(fault, error)

    def _say_once(self, fault: str, error: BaseException) -> None:
        if fault not in self._faults:
            self._faults.add(fault)
            message = f"VarianceMonitor {fault}. Training goes on. {type(error).__name__}: {error}"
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
