"""Writes one run: its samples, its findings, and the views that make them readable."""

import dataclasses
import os
import uuid
from typing import Any

from keras_initkit.events import marks, summaries
from keras_initkit.events.run_folder import Entry, RunFolder
from keras_initkit.signal.layout import Layout
from keras_initkit.signal.readings import Readings, layer_types, readings_of, report_of
from keras_initkit.signal.sample import Sample
from keras_initkit_reports import folders, records
from keras_initkit_reports.report import Finding
from keras_initkit_reports.uploads import Uploads

_SECOND_PICTURE = 1000  # the step before which the overview is not drawn again unprompted


def open_log_dir(log_dir: str | os.PathLike[str], *, check: bool) -> tuple[Any, str]:
    """The file system of `log_dir` and its path there. With `check`, prove that it can be written."""
    try:
        filesystem, root = folders.resolve(log_dir)
        if check:
            folders.put(filesystem, probe := f"{root}/.probe-{uuid.uuid4().hex}", b"?")
            filesystem.rm_file(probe)
    except Exception as error:
        raise OSError(
            f"Invalid `log_dir`: {os.fspath(log_dir)!r}. It can't be written ({error}). "
            "Pass a folder or URL that you may write to."
        ) from error
    return filesystem, root


def _share_of_file(entry: Entry) -> float:
    return records.share_of_remote_file(entry.records)


class RunWriter:
    """Each method raises if a write has failed. What a later sample depends on is then sent again."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._uploads = None if folder.is_local else Uploads(folder.append, _share_of_file)
        self._unsent: list[bytes] = []
        self._last_mark: list[bytes] = []
        self._views: list[bytes] = []  # of `_layout`
        self._layout: Layout | None = None
        self._findings_sent: set[Finding] = set()
        self._pictured_step: int | None = None
        self._step = 0
        self._at_mark = True

    def mark(self, mark: marks.Mark, findings: list[Finding]) -> None:
        self._step, self._at_mark = mark.step, True
        self._queue(findings)
        self._last_mark = [summaries.note(mark.step, marks.KIND, mark)]
        self._append(*self._last_mark)

    def forget_findings(self) -> None:
        self._pictured_step = None
        self._unsent.append(summaries.note(self._step, "restart", True))

    def sample(self, sample: Sample, findings: list[Finding]) -> None:
        """Write `sample`, and those of the run's `findings` that are new."""
        step = self._step = sample.step or 0
        if self._layout is not sample.layout:
            if self._layout is None or layer_types(self._layout) != layer_types(sample.layout):
                names = [layer.name for layer in sample.layout.layers]
                types = layer_types(sample.layout)
                self._views = [summaries.note(step, "layers", types), summaries.charts(step, names)]
                self._unsent += self._views
            self._layout = sample.layout
        news = self._queue(findings)
        self.readings(step, readings_of(sample))
        # A picture costs as much as many steps of a small model, so they come ever further apart.
        if self._pictured_step is None or news or step >= max(4 * self._pictured_step, _SECOND_PICTURE):
            self._picture(sample, findings)

    def readings(self, step: int, readings: Readings) -> None:
        self._at_mark = False
        self._append(summaries.readings(step, readings))

    def last_picture(self, sample: Sample, findings: list[Finding]) -> None:
        if self._pictured_step is not None and (sample.step or 0) > 2 * self._pictured_step:
            self._picture(sample, findings)

    def flush(self) -> None:
        """Wait until a remote store has everything."""
        if self._uploads:
            self._uploads.flush()
            self._raise_if_failed(self._uploads)

    def _queue(self, findings: list[Finding]) -> bool:
        news = [found for found in findings if found not in self._findings_sent]
        self._findings_sent.update(news)
        for found in news:
            self._unsent.append(summaries.finding(found))
            self._unsent.append(summaries.note(self._step, "finding", dataclasses.asdict(found)))
        return bool(news)

    def _picture(self, sample: Sample, findings: list[Finding]) -> None:
        from keras_initkit_reports.plot import overview_png

        self._pictured_step = step = sample.step or 0
        self._append(summaries.overview(step, *overview_png(report_of(sample, findings))))

    def _append(self, record: bytes) -> None:
        news = [*self._unsent, record]
        context = [known for known in (*self._last_mark, *self._views) if known not in news]
        entry = Entry(news, context, self._at_mark)
        if self._uploads:
            self._unsent.clear()
            self._uploads.add(entry)
            self._raise_if_failed(self._uploads)
        else:
            self._folder.append([entry])
            self._unsent.clear()

    @staticmethod
    def _raise_if_failed(uploads: Uploads[Entry]) -> None:
        error, uploads.error = uploads.error, None
        if error:
            raise error
