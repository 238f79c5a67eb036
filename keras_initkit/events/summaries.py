"""Our values as TensorBoard's protos."""

import functools
import html
import itertools
import json
import random
import re
import time
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import DATA_CLASS_TENSOR
from tensorboard.compat.proto.types_pb2 import DT_DOUBLE, DT_STRING
from tensorboard.plugins.custom_scalar import layout_pb2

from keras_initkit.signal.histograms import BUCKETS
from keras_initkit.signal.readings import Readings
from keras_initkit_reports.reading import FORMAT, NOTES
from keras_initkit_reports.report import Finding, printable

OVERVIEW = "Depth/variance"  # The capital puts it first in the Time Series tab.
_PLACEHOLDER = random.Random(0).randbytes(BUCKETS * 3 * 8)  # as long as a histogram
_BAND = 10  # layers on one chart
_LONGEST_QUERY = 15_000  # A chart's patterns travel in one URL.


def file_version() -> bytes:
    return Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString()


def readings(step: int, values: Readings) -> bytes:
    event, scalars = _blank_event(values.scalar_tags, values.histogram_tags)
    event.wall_time, event.step = time.time(), step
    for slot, scalar in zip(scalars, values.scalars.tolist(), strict=True):
        slot.simple_value = scalar
    # A message never frees the bytes that are assigned to it, so histograms go in after it is serialized.
    first, *rest = event.SerializeToString().split(_PLACEHOLDER)
    return b"".join(
        [first, *itertools.chain(*zip((h.tobytes() for h in values.histograms), rest, strict=True))]
    )


@functools.lru_cache(maxsize=4)
def _blank_event(scalar_tags: tuple[str, ...], histogram_tags: tuple[str, ...]) -> tuple[Any, list[Any]]:
    """An event to fill in again at each sample: building one costs more than a small model's step."""
    event = Event()
    scalars = [event.summary.value.add(tag=tag) for tag in scalar_tags]
    for tag in histogram_tags:
        _add_tensor(event, tag, "histograms", DT_DOUBLE, BUCKETS, 3).tensor_content = _PLACEHOLDER
    return event, scalars


def finding(found: Finding) -> bytes:
    prose = _escape(found.message.removesuffix(found.fix))
    markdown = f"{_code(found.kind)} at {_code(found.layer)}\n\n{prose}\n\n{_code(found.fix)}"
    return _string(found.step or 0, f"findings/{found.kind}", "text", markdown.encode())


def overview(step: int, png: bytes, width: int, height: int) -> bytes:
    event = Event(wall_time=time.time(), step=step)
    event.summary.value.add(
        tag=OVERVIEW, image={"encoded_image_string": png, "width": width, "height": height}
    )
    return event.SerializeToString()


def charts(step: int, layers: list[str]) -> bytes:
    """The Custom Scalars tab: all layers on one chart, then in bands few enough to tell apart."""
    groups = {"All layers": layers} if layers else {}
    if len(layers) > _BAND:
        for start in range(0, len(layers), _BAND):
            band = layers[start : start + _BAND]
            groups[f"Layers {start + 1} to {start + len(band)}"] = band
    layout = layout_pb2.Layout()
    for title, names in groups.items():
        category = layout.category.add(title=title, closed=names is not layers)
        for field in ("activation_variance", "gradient_variance"):
            # TensorBoard merges the runs' layouts, and keeps one chart of each title.
            chart = category.chart.add(title=f"{field}: {names[0]} to {names[-1]}")
            tags = [f"^{field}/{re.escape(name)}$" for name in names]
            chart.multiline.tag.extend(tags if sum(map(len, tags)) < _LONGEST_QUERY else [f"^{field}/"])
    return _string(step, "custom_scalars__config__", "custom_scalars", layout.SerializeToString())


def note(step: int, kind: str, content: Any) -> bytes:
    """Data for us to read back, as JSON."""
    return _string(step, f"{NOTES}/{kind}", NOTES, json.dumps({"format": FORMAT, kind: content}).encode())


def _string(step: int, tag: str, plugin: str, content: bytes) -> bytes:
    event = Event(wall_time=time.time(), step=step)
    _add_tensor(event, tag, plugin, DT_STRING).string_val.append(content)
    return event.SerializeToString()


def _add_tensor(event: Any, tag: str, plugin: str, dtype: int, *shape: int) -> Any:
    value = event.summary.value.add(tag=tag)
    value.metadata.plugin_data.plugin_name = plugin
    value.metadata.data_class = DATA_CLASS_TENSOR
    value.tensor.dtype = dtype
    for size in shape:
        value.tensor.tensor_shape.dim.add(size=size)
    return value.tensor


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}"


def _escape(text: str) -> str:
    """As character references, which no Markdown rule looks into."""
    return re.sub(
        r"[\\`*\[\]|]|\b_+|_+\b", lambda m: "".join(f"&#{ord(c)};" for c in m[0]), html.escape(text, False)
    )
