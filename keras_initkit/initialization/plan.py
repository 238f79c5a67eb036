"""Chooses what each layer should do, from how the layers are connected."""

import collections
import math

from keras_initkit.initialization.curves import Curve
from keras_initkit.initialization.parts import Linear, Part, Target
from keras_initkit.initialization.survey import Call, Survey

_SHALLOW = 6  # With more layers than this in a row, a stack trains better if it starts out linear.


def plan(survey: Survey, parts: list[Part]) -> dict[Part, Target]:
    counts = collections.Counter(type(part) for part in parts)
    targets = {part: Target(peers=counts[type(part)]) for part in parts}
    calls = _first_calls(survey.calls)
    depths, levels = _depths(calls), collections.defaultdict(set)
    for call in survey.calls:
        levels[call.part].add(call.level)
    # A layer that is applied to its own output would need its first input in pairs too.
    pairable = {call for call in calls if call.part.drawn and len(levels[call.part]) == 1}

    for call in calls:
        target, deep = targets[call.part], depths[call] > _SHALLOW
        target.is_hidden = bool(call.readers)
        target.orthogonal, target.delta = deep, deep and call.link is not None
        target.principal = deep and call.link is None
        if deep and call.is_gate:  # Held nearly still, it leaves the stack linear.
            target.variance = 1 / depths[call]
        elif call.curve:
            target.variance, mirror = call.curve.operating_point(depths[call])
            # Where no bias can cancel a sigmoid's offset, the difference of a pair does.
            mirror |= _is_offset(call.curve) and not all(map(_can_centre, call.readers))
            if deep and mirror and pairable.issuperset([call, *call.readers]):
                _mirror(call, targets)
    _temper_branches([call for call in calls if call.branch and call.part.drawn], targets)
    for call in calls:
        _expect_input(call, targets)
    for call in calls:
        if (
            call.norm_before and call.part.drawn
        ):  # The normalization sets the scale, whatever the kernel's is.
            targets[call.norm_before].variance, targets[call.part].variance = targets[call.part].variance, 1.0
    for part in parts:
        targets[part].tied = any(id(variable) in survey.tied for variable in part.weights.values())
    if calls:
        targets[calls[0].part].centre = True
    return targets


def _first_calls(calls: list[Call]) -> list[Call]:
    first: dict[Part, Call] = {}
    for call in calls:
        first.setdefault(call.part, call)
    return list(first.values())


def _depths(calls: list[Call]) -> dict[Call, float]:
    """For each call, the length of the longest plain stack that it is part of.

    Frozen and depthwise layers don't count. Normalized ones count half, as they keep the signal alive.
    """
    roots: dict[Call, Call] = {}
    reached: dict[Call, float] = {}
    longest: dict[Call, float] = collections.defaultdict(lambda: 1.0)
    for call in calls:
        source = call.link.source if call.link else call
        mixes = any(kernel.layout != "depthwise" for _, kernel in call.part.kernels)
        own = (call.part.drawn and mixes) * (0.5 if call.normalized else 1.0)
        roots[call], reached[call] = roots.get(source, call), reached.get(source, 0.0) + own
        longest[roots[call]] = max(longest[roots[call]], reached[call])
    return {call: longest[roots[call]] for call in calls}


def _is_offset(curve: Curve) -> bool:
    return bool(curve.offset**2 > 0.01 * curve.plain.mean_square[0])


def _can_centre(call: Call) -> bool:
    return bool(call.norm_before) or (isinstance(call.part, Linear) and call.part.can_centre)


def _mirror(call: Call, targets: dict[Part, Target]) -> None:
    """Pair up the units of `call`, if it and all its readers can, in runs that no group splits."""
    members = [(call.part, 1), *((reader.part, reader.link.runs) for reader in call.readers if reader.link)]
    linear = [(part, copies) for part, copies in members if isinstance(part, Linear) and part.can_mirror]
    if len(linear) < max(2, len(members)):
        return
    (source, _), *readers = linear
    runs, units = math.lcm(*(part.groups for part, _ in linear)), source.units
    if units < 2 * runs or (units % (2 * runs) and runs * max(copies for _, copies in readers) > 1):
        return
    targets[source].output_pairs = runs // source.groups
    for reader, copies in readers:
        targets[reader].input_pairs = runs * copies // reader.groups


def _temper_branches(ends: list[Call], targets: dict[Part, Target]) -> None:
    """Shrink residual branches, so that together they swamp neither the stream nor its first updates.

    A variance of 1 / n for each of n branches would keep the stream level. But each branch also
    moves the output when it learns, so its inner layers shrink too, as in Fixup (Zhang et al. 2019).
    """
    for end in ends:
        for call in end.branch[1:]:
            if not call.normalized:
                targets[call.part].variance /= len(ends)
        targets[end.norm_after or end.part].variance /= len(ends) ** (1 if end.normalized else 2)


def _expect_input(call: Call, targets: dict[Part, Target]) -> None:
    """What theory says of the call's input. Past a sum or a concatenation, it assumes unit variance."""
    if call.link and not call.link.source.norm_after:
        target, (source, curve, _) = targets[call.part], call.link
        variance = targets[source.part].variance if source.part.drawn else 1.0
        target.input_mean_square = curve.mean_square(variance, mirrored=bool(target.input_pairs))
        if not target.input_pairs and _is_offset(curve):
            target.input_offset, target.centre = curve.offset, True
