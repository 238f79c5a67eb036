"""Expressions that worked beside TensorFlow 1.15, and that today's NumPy, SciPy or Python refuse.

This file runs on Python 3.7, NumPy 1.18 and SciPy 1.2 to record, and under `tf1-compat run` to compare.
Usage: old_python.py OUTPUT.json
"""

import collections
import inspect
import io
import json
import random
import sys
import time

import numpy as np
from PIL import Image
from scipy import misc

GREY = np.sin(np.arange(20.0)).reshape(4, 5)
COLOUR = (np.arange(60) * 37 % 256).astype("uint8").reshape(4, 5, 3)


def through_file(write, read, **options):
    file = io.BytesIO()
    write(file)
    file.seek(0)
    return read(file, **options)


def png(mode="RGB", **options):
    image = Image.fromarray(COLOUR if mode == "RGB" else COLOUR[..., 0]).convert(mode)
    return through_file(lambda file: image.save(file, "png"), misc.imread, **options)


def plain(value):
    if isinstance(value, np.ndarray):
        return [value.dtype.name, list(value.shape), plain(value.tolist())]
    return [plain(item) for item in value] if isinstance(value, (list, tuple)) else str(value)


def results():
    random.seed(0)
    return {
        "scalars": [int(np.array([2.5])), float(np.array([[2]])), int("11", 2)],
        "ragged": [np.array([[1], [2, 3]]), np.asarray(list(zip(np.ones((2, 3)), np.ones((2, 1)))))],
        "copy": np.array([1, 2], dtype="float32", copy=False),
        "save": through_file(lambda file: np.save(file, [[1], [2, 3]]), np.load, allow_pickle=True),
        "reshape": np.reshape(np.arange(4), newshape=(2, 2)),
        "bytes": np.fromstring(np.arange(3, dtype="uint16").tostring(), dtype="uint8"),
        "text": np.fromstring("1 2", sep=" "),
        "stack": [np.vstack(map(np.ones, [2, 2])), np.stack((np.ones(2) for _ in "ab"), axis=1)],
        "random": [random.randint(0, 200 / 2), random.randrange(50.0), random.sample({1, 2, 3}, 2)],
        "aliases": [np.zeros(1, np.float), np.asfarray([1]), np.in1d([[1, 2]], [2]), np.NINF],
        "python": [isinstance([], collections.Iterable), inspect.getargspec(png).keywords, time.clock() > 0],
        "imread": [png(), png(flatten=True), png(mode="L"), png("P"), png("1")],
        "imsave": [
            through_file(lambda file, x=x: misc.imsave(file, x, "png"), misc.imread)
            for x in (GREY, COLOUR, COLOUR[:3] / 300.0, COLOUR.astype(int) // 2, np.ones((2, 2)))
        ],
        "imresize": [
            *(misc.imresize(COLOUR, size) for size in ([3, 7], (2, 2, 3), 0.5, 150)),
            *(misc.imresize(GREY, (6, 3), interp) for interp in ("nearest", "bicubic", "lanczos")),
            misc.imresize(GREY, (2, 3), mode="F"),
            misc.imresize(COLOUR.transpose(2, 0, 1), (2, 2)),
        ],
        "imrotate": misc.imrotate(COLOUR, 30, "bicubic"),
        "toimage": np.array(misc.toimage(GREY, cmin=0, cmax=1)),
    }


if __name__ == "__main__":
    with open(sys.argv[1], "w") as file:
        entries = [
            json.dumps({name: plain(value)}, separators=(",", ":"))[1:-1] for name, value in results().items()
        ]
        file.write("{\n" + ",\n".join(entries) + "\n}\n")
