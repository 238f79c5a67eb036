"""Reads back what `VarianceMonitor` wrote."""

import json
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event

from keras_initkit_reports import folders, records
from keras_initkit_reports.report import Finding, Report, assemble

FORMAT = 1  # of the notes, and of the tags that a report is read back from
NOTES = "keras_initkit"  # TensorBoard has no plugin of this name, so it passes over our notes.


def read_reports(log_dir: str | os.PathLike[str]) -> dict[str, Report]:
    """A report for each run in or below `log_dir`: its last sample, and all of its findings.

    The keys are the runs' names in TensorBoard. A run may still be in progress.
    """
    filesystem, root = folders.resolve(log_dir)
    if not filesystem.isdir(root):
        raise FileNotFoundError(f"{os.fspath(log_dir)!r} is not a folder. Pass the monitor's log_dir.")
    reports = {
        folder.removeprefix(root).lstrip("/") or ".": report
        for folder in folders.with_events(filesystem, root)
        if (report := _read_run(filesystem, folder))
    }
    if not reports:
        raise ValueError(f"{os.fspath(log_dir)!r} holds no samples from a VarianceMonitor.")
    return reports


def events(filesystem: Any, folder: str, longest: float = float("inf")) -> Iterator[Any]:
    for path in folders.event_files(filesystem, folder):
        yield from map(Event.FromString, records.read_records(filesystem, path, longest))


def note_in(event: Any) -> dict[str, Any]:
    """The note that `event` carries, or an empty one."""
    values = event.summary.value
    if not values or values[0].metadata.plugin_data.plugin_name != NOTES:
        return {}
    note = json.loads(values[0].tensor.string_val[0])
    if note["format"] > FORMAT:
        raise ValueError(f"These events have format {note['format']}. Upgrade keras-initkit to read them.")
    return note


def holds_readings(event: Any) -> bool:
    return bool(event.summary.value) and event.summary.value[0].HasField("simple_value")


def last_step(filesystem: Any, folder: str) -> int | None:
    """The step of the last readings in a run."""
    for path in reversed(folders.event_files(filesystem, folder)):
        in_file = map(Event.FromString, records.read_records(filesystem, path))
        if steps := [event.step for event in in_file if holds_readings(event)]:
            return steps[-1]
    return None


def _read_run(filesystem: Any, folder: str) -> Report | None:
    findings: list[Finding] = []
    types: dict[str, str] = {}
    last = None
    for event in events(filesystem, folder):
        note = note_in(event)
        if event.HasField("session_log"):  # Release 0.1 went back to an earlier step within a run.
            findings = [finding for finding in findings if (finding.step or 0) < event.step]
        elif "restart" in note:
            findings = []
        elif "layers" in note:
            types = note["layers"]
        elif "finding" in note and all(note["finding"]["kind"] != known.kind for known in findings):
            findings.append(Finding(**note["finding"]))
        elif holds_readings(event) and not event.summary.value[0].tag.startswith("update_ratio/"):
            last = types, event.step, [event]
        elif holds_readings(event) and last:  # the update that the last sample's gradients went into
            last[2].append(event)
    if last is None:
        return None
    types, step, parts = last
    values = [value for event in parts for value in event.summary.value]
    return assemble(types, ((value.tag, _decode(value)) for value in values), findings, step)


def _decode(value: Any) -> Any:
    if value.HasField("simple_value"):
        return value.simple_value
    return np.frombuffer(value.tensor.tensor_content).reshape(-1, 3)
