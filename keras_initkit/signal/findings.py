"""Runs the rules over a sample, and puts what they find into words, the root cause first."""

from collections.abc import Collection
from typing import Any

import numpy as np

from keras_initkit.signal.rules import RULES
from keras_initkit.signal.rules.depth import depth_of
from keras_initkit.signal.sample import Sample
from keras_initkit_reports.report import Finding

_NOT_OF_SCALE = ("dead_units", "non_finite")


@np.errstate(all="ignore")
def find(sample: Sample, known: Collection[str] = ()) -> list[Finding]:
    """At most one finding of each kind that is not `known`, the root cause first."""
    if not sample.layout.layers:
        return []
    depth = depth_of(sample.layout)
    found = [(kind, s) for kind, rule in RULES.items() if kind not in known and (s := rule(sample, depth))]
    # Whatever the pass meets first causes the rest: forward by depth, then backward.
    found.sort(key=lambda item: (1, -item[1].row) if item[1].backward else (0, item[1].row))
    findings = []
    for kind, (row, evidence, cause, fix, _) in found:
        layer, title = sample.layout.layers[row].name, kind.replace("_", " ").capitalize()
        title = "NaN or infinity" if kind == "non_finite" else title
        lead = "Try" if kind in _NOT_OF_SCALE else "Start from initkit.initialize(model, x), or try"
        message = f"{title} from {layer!r}. {evidence}. Likely cause: {cause}. {lead}: {fix}"
        findings.append(Finding(kind, layer, message, fix, sample.step))
    return findings


def unsampled_non_finite(sample: Sample, loss: Any, step: int) -> list[Finding]:
    """The finding for a `loss` that has turned to NaN since `sample`, which was still sound."""
    if np.isfinite(loss).all():
        return []
    fix = "VarianceMonitor(log_dir, every=1)"
    message = (
        f"NaN or infinity in the loss ({loss}). No layer had any at the last sample, step {sample.step}. "
        f"Likely cause: too high a learning rate, or a bad batch. To name the layer, try: {fix}"
    )
    layer = sample.layout.layers[-1].name if sample.layout.layers else ""
    return [Finding("non_finite", layer, message, fix, step)]
