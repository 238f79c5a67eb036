"""Ops that are other ops under another name, or with their inputs in another order."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tf1_compat.convert.program import Emit, Ref

Spelling = Callable[..., Ref]  # (emit, attr, *inputs), where attr reads an attribute

# Their output is their first input.
COPIES = frozenset(
    {
        "CheckNumerics", "DeepCopy", "EnsureShape", "GuaranteeConst", "Identity", "PlaceholderWithDefault",
        "PreventGradient", "ReadVariableOp", "RefIdentity", "Snapshot", "TensorListFromTensor",
    }
)  # fmt: skip


def _concat(emit: Emit, attr: Any, *inputs: Ref) -> Ref:
    return emit("Concat", inputs[-1], *inputs[:-1])


def _stack(emit: Emit, attr: Any, items: Ref, _shape: Ref) -> Ref:
    return emit("ListGather", items, emit("Range", 0, emit("ListLength", items), 1, Tidx="int32"))


SPELLINGS: dict[str, Spelling] = {
    "ConcatV2": _concat,
    "FakeQuantWithMinMaxArgs": lambda emit, attr, x: emit(
        "FakeQuantWithMinMaxVars",
        x,
        np.float32(attr("min")),
        np.float32(attr("max")),
        num_bits=attr("num_bits"),
        narrow_range=attr("narrow_range"),
        by_reciprocal=True,
    ),
    "InTopK": lambda emit, attr, scores, targets: emit("InTopKV2", scores, targets, attr("k")),
    "IsVariableInitialized": lambda emit, attr, _: emit("Const", value=np.array(True)),
    "ResourceGather": lambda emit, attr, x, at: emit(
        "GatherV2", x, at, attr("batch_dims"), batch_dims=attr("batch_dims")
    ),
    "TensorArrayGatherV3": lambda emit, attr, _, at, items: emit("ListGather", items, at),
    "TensorArrayReadV3": lambda emit, attr, _, at, items: emit("ListGather", items, at),
    "TensorArrayScatterV3": lambda emit, attr, _, at, x, items: emit("ListScatter", items, at, x),
    "TensorArraySizeV3": lambda emit, attr, _, items: emit("ListLength", items),
    "TensorArrayWriteV3": lambda emit, attr, _, at, x, items: emit("ListScatter", items, at, x),
    "TensorListGather": lambda emit, attr, items, at, _: emit("ListGather", items, at),
    "TensorListGetItem": lambda emit, attr, items, at, _: emit("ListGather", items, at),
    "TensorListLength": lambda emit, attr, items: emit("ListLength", items),
    "TensorListReserve": lambda emit, attr, _, length: length,
    "TensorListScatterIntoExistingList": lambda emit, attr, items, x, at: emit("ListScatter", items, at, x),
    "TensorListSetItem": lambda emit, attr, items, at, x: emit("ListScatter", items, at, x),
    "TensorListStack": _stack,
    "TopK": lambda emit, attr, x: emit("TopKV2", x, attr("k")),
    "VarIsInitializedOp": lambda emit, attr, _: emit("Const", value=np.array(True)),
    "VariableShape": lambda emit, attr, x: emit("Shape", x, out_type=attr("out_type")),
}


def _scatter(op: str) -> Spelling:
    return lambda emit, attr, old, at, x: emit(op, old, emit("ExpandDims", at, -1), x)


def _apply(op: str) -> Spelling:
    return lambda emit, attr, *inputs: emit(op, *inputs)


# Each gives the new value of the variable that is its first input.
ASSIGNMENTS: dict[str, Spelling] = {
    **dict.fromkeys(("Assign", "AssignVariableOp"), lambda emit, attr, old, new: new),
    **dict.fromkeys(("AssignAdd", "AssignAddVariableOp"), _apply("AddV2")),
    **dict.fromkeys(("AssignSub", "AssignSubVariableOp"), _apply("Sub")),
}
for kind in ("Add", "Sub", "Update"):
    for prefix in ("Scatter", "ResourceScatter"):
        ASSIGNMENTS[prefix + kind] = _scatter(f"TensorScatter{kind}")
        ASSIGNMENTS[f"{prefix}Nd{kind}"] = _apply(f"TensorScatter{kind}")
