"""What both kinds of ResNet are built from."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib import utils
from tf1_compat.v1._contrib.affine import conv2d
from tf1_compat.v1._contrib.arg_scope import Scope, add_arg_scope, arg_scope, has_arg_scope
from tf1_compat.v1._contrib.batch_norm import batch_norm
from tf1_compat.v1._contrib.initializers import variance_scaling_initializer
from tf1_compat.v1._contrib.regularizers import l2_regularizer
from tf1_compat.v1._contrib.transforms import max_pool2d, softmax

__all__ = ["Block", "conv2d_same", "resnet_arg_scope", "stack_blocks_dense", "subsample"]

LINEAR = {"activation_fn": None, "normalizer_fn": None}


class Block(NamedTuple):
    """`args` holds the keyword arguments of each call of `unit_fn`."""

    scope: str
    unit_fn: Callable[..., Any]
    args: Sequence[dict[str, Any]]


def subsample(inputs: Any, factor: int, scope: str | None = None) -> Any:
    return inputs if factor == 1 else max_pool2d(inputs, 1, factor, scope=scope)


def conv2d_same(
    inputs: Any, num_outputs: int, kernel_size: int, stride: int, rate: int = 1, scope: Any = None
) -> Any:
    """A convolution whose padding does not depend on the input's size, as that of "SAME" does."""
    if stride != 1:
        total = (kernel_size - 1) * rate
        sides = [total // 2, total - total // 2]
        inputs = tf.pad(inputs, [[0, 0], sides, sides, [0, 0]])
    padding = "SAME" if stride == 1 else "VALID"
    return conv2d(inputs, num_outputs, kernel_size, stride=stride, rate=rate, padding=padding, scope=scope)


@add_arg_scope
def stack_blocks_dense(
    net: Any, blocks: Sequence[Block], output_stride: float | None = None, outputs_collections: Any = None
) -> Any:
    """Run the blocks. Once `output_stride` is reached, each further stride becomes a dilation."""
    stride = rate = 1
    for block in blocks:
        with tf.variable_scope(block.scope, "block", [net]) as scope:
            for number, unit in enumerate(block.args, 1):
                with tf.variable_scope(f"unit_{number}", values=[net]):
                    if stride == output_stride:
                        net = block.unit_fn(net, rate=rate, **unit | {"stride": 1})
                        rate *= unit.get("stride", 1)
                    else:
                        net = block.unit_fn(net, rate=1, **unit)
                        stride *= unit.get("stride", 1)
            net = utils.collect_named_outputs(outputs_collections, scope.name, net)
    if output_stride not in (None, stride):
        raise ValueError(f"Invalid `output_stride`. The strides of these blocks can't reach {output_stride}.")
    return net


def resnet_arg_scope(
    weight_decay: float = 0.0001,
    batch_norm_decay: float = 0.997,
    batch_norm_epsilon: float = 1e-5,
    batch_norm_scale: bool = True,
) -> Scope:
    normalization = {
        "decay": batch_norm_decay,
        "epsilon": batch_norm_epsilon,
        "scale": batch_norm_scale,
        "updates_collections": tf.GraphKeys.UPDATE_OPS,
    }
    with (
        arg_scope(
            [conv2d],
            weights_regularizer=l2_regularizer(weight_decay),
            weights_initializer=variance_scaling_initializer(),
            activation_fn=tf.nn.relu,
            normalizer_fn=batch_norm,
            normalizer_params=normalization,
        ),
        arg_scope([batch_norm], **normalization),
        arg_scope([max_pool2d], padding="SAME") as scope,
    ):
        return scope


def residual_sum(
    inputs: Any, active: Any, depth: int, narrow: int, stride: int, rate: int, **last: Any
) -> Any:
    """A shortcut plus a bottleneck branch. `last` is for the convolutions that feed the sum."""
    if depth == utils.last_dimension(inputs.shape, min_rank=4):
        shortcut = subsample(inputs, stride, "shortcut")
    else:
        shortcut = conv2d(active, depth, 1, stride=stride, scope="shortcut", **last)
    branch = conv2d_same(conv2d(active, narrow, 1, stride=1, scope="conv1"), narrow, 3, stride, rate, "conv2")
    return shortcut + conv2d(branch, depth, 1, stride=1, scope="conv3", **last)


def residual_block(
    unit: Callable[..., Any], scope: str, base_depth: int, num_units: int, stride: int
) -> Block:
    """Bottleneck units, of which the last has the stride."""
    strides = [1] * (num_units - 1) + [stride]
    return Block(
        scope, unit, [{"depth": 4 * base_depth, "depth_bottleneck": base_depth, "stride": s} for s in strides]
    )


def resnet(
    version: int,
    inputs: Any,
    blocks: Sequence[Block],
    num_classes: int | None = None,
    is_training: Any = True,
    global_pool: bool = True,
    output_stride: int | None = None,
    include_root_block: bool = True,
    reuse: Any = None,
    scope: Any = None,
) -> tuple[Any, dict[str, Any]]:
    """The logits or the last features, and each layer's output by name."""
    with tf.variable_scope(scope, f"resnet_v{version}", [inputs], reuse=reuse) as scope:
        collection = f"{scope.original_name_scope}_end_points"
        units = [unit for unit in {block.unit_fn for block in blocks} if has_arg_scope(unit)]
        with (
            arg_scope([conv2d, stack_blocks_dense, *units], outputs_collections=collection),
            arg_scope([batch_norm], **({} if is_training is None else {"is_training": is_training})),
        ):
            net, root_stride = inputs, 4 if include_root_block else 1
            if include_root_block:
                with arg_scope([conv2d], **(LINEAR if version == 2 else {})):  # Its first unit normalizes.
                    net = max_pool2d(conv2d_same(net, 64, 7, 2, scope="conv1"), 3, 2, scope="pool1")
            net = stack_blocks_dense(net, blocks, output_stride and output_stride / root_stride)
            if version == 2:
                net = batch_norm(net, activation_fn=tf.nn.relu, scope="postnorm")
            if global_pool:
                net = tf.reduce_mean(net, [1, 2], keepdims=True, name="pool5")
            if num_classes is not None:
                net = conv2d(net, num_classes, 1, scope="logits", **LINEAR)
        end_points = utils.convert_collection_to_dict(collection)
        if num_classes is not None:
            end_points["predictions"] = softmax(net, scope="predictions")
        return net, end_points


def standard_resnet(version: int, unit: Callable[..., Any], layers: int) -> Callable[..., Any]:
    units = {50: [3, 4, 6, 3], 101: [3, 4, 23, 3], 152: [3, 8, 36, 3], 200: [3, 24, 36, 3]}[layers]
    blocks = [
        residual_block(unit, f"block{i + 1}", 64 * 2**i, n, 2 if i < 3 else 1) for i, n in enumerate(units)
    ]

    def build(
        inputs: Any,
        num_classes: int | None = None,
        is_training: Any = True,
        global_pool: bool = True,
        output_stride: int | None = None,
        reuse: Any = None,
        scope: Any = f"resnet_v{version}_{layers}",
    ) -> tuple[Any, dict[str, Any]]:
        return resnet(
            version, inputs, blocks, num_classes, is_training, global_pool, output_stride, True, reuse, scope
        )

    return utils.network(build)
