"""Writes one run: its samples, its findings, and the views that make them readable."""

import dataclasses
import os
from typing import Any

from keras_initkit.events import summaries
from keras_initkit.events.runs import Mark
from keras_initkit.signal.layout import Layout
from keras_initkit.signal.readings import layer_types, readings_of, report_of
from keras_initkit.signal.sample import Sample
from keras_initkit_reports import folders
from keras_initkit_reports.records import RecordFiles
from keras_initkit_reports.report import Finding

_SECOND_PICTURE = 1000  # the step before which the overview is not drawn again unprompted


def open_log_dir(log_dir: str | os.PathLike[str], *, check: bool) -> tuple[Any, str]:
    """The file system of `log_dir` and its path there. With `check`, prove that it can be written."""
    try:
        filesystem, root = folders.resolve(log_dir)
        if check:
            filesystem.makedirs(root, exist_ok=True)
            filesystem.pipe_file(probe := f"{root}/.probe-{os.getpid()}", b"?")
            filesystem.rm_file(probe)
    except Exception as error:
        raise OSError(
            f"Invalid `log_dir`: {os.fspath(log_dir)!r}. It can't be written ({error}). "
            "Pass a folder or URL that you may write to."
        ) from error
    return filesystem, root


class RunWriter:
    """Each method raises if its write fails. What a later sample depends on is then sent again."""

    def __init__(self, filesystem: Any, folder: str, first_step: int) -> None:
        self._files = RecordFiles(filesystem, folder, summaries.file_version())
        self._unsent = [summaries.session_start(first_step)]
        self._layout: Layout | None = None
        self._findings_sent = 0
        self._pictured_step: int | None = None
        self._last_step = first_step

    def mark(self, mark: Mark, findings: list[Finding]) -> None:
        self._queue(findings)
        self._append(summaries.note(self._last_step, "mark", mark))

    def forget_findings(self) -> None:
        self._findings_sent, self._pictured_step = 0, None
        self._unsent.append(summaries.note(self._last_step, "restart", True))

    def sample(self, sample: Sample, findings: list[Finding]) -> None:
        """Write `sample`, and those of the run's `findings` that are new."""
        step = self._last_step = sample.step or 0
        if self._layout is not sample.layout:
            if self._layout is None or layer_types(self._layout) != layer_types(sample.layout):
                self._unsent.append(summaries.note(step, "layers", layer_types(sample.layout)))
                self._unsent.append(summaries.charts(step, [layer.name for layer in sample.layout.layers]))
            self._layout = sample.layout
        news = self._queue(findings)
        self._append(summaries.readings(step, readings_of(sample)))
        # A picture costs as much as many steps of a small model, so they come ever further apart.
        if self._pictured_step is None or news or step >= max(4 * self._pictured_step, _SECOND_PICTURE):
            self._picture(sample, findings)

    def last_picture(self, sample: Sample, findings: list[Finding]) -> None:
        if (sample.step or 0) > 2 * (self._pictured_step or 0):
            self._picture(sample, findings)

    def _queue(self, findings: list[Finding]) -> bool:
        news, self._findings_sent = findings[self._findings_sent :], len(findings)
        for found in news:
            self._unsent.append(summaries.finding(found))
            self._unsent.append(summaries.note(self._last_step, "finding", dataclasses.asdict(found)))
        return bool(news)

    def _picture(self, sample: Sample, findings: list[Finding]) -> None:
        from keras_initkit_reports.plot import overview_png

        self._pictured_step = step = sample.step or 0
        self._append(summaries.overview(step, *overview_png(report_of(sample, findings))))

    def _append(self, record: bytes) -> None:
        self._files.append([*self._unsent, record])
        self._unsent.clear()
