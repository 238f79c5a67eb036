"""ResNet, with the normalization and activation before each branch (He et al. 2016)."""

import functools
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib import utils
from tf1_compat.v1._contrib.arg_scope import add_arg_scope
from tf1_compat.v1._contrib.batch_norm import batch_norm
from tf1_compat.v1._contrib.nets import resnet_utils
from tf1_compat.v1._contrib.nets.resnet_utils import resnet_arg_scope

__all__ = [
    "bottleneck",
    "resnet_arg_scope",
    "resnet_v2",
    "resnet_v2_50",
    "resnet_v2_101",
    "resnet_v2_152",
    "resnet_v2_200",
    "resnet_v2_block",
]


@add_arg_scope
def bottleneck(
    inputs: Any,
    depth: int,
    depth_bottleneck: int,
    stride: int,
    rate: int = 1,
    outputs_collections: Any = None,
    scope: Any = None,
) -> Any:
    with tf.variable_scope(scope, "bottleneck_v2", [inputs]) as scope:
        active = batch_norm(inputs, activation_fn=tf.nn.relu, scope="preact")
        total = resnet_utils.residual_sum(
            inputs, active, depth, depth_bottleneck, stride, rate, **resnet_utils.LINEAR
        )
        return utils.finish(total, None, outputs_collections, scope)


resnet_v2 = utils.network(functools.partial(resnet_utils.resnet, 2))
resnet_v2_block = functools.partial(resnet_utils.residual_block, bottleneck)
resnet_v2_50, resnet_v2_101, resnet_v2_152, resnet_v2_200 = (
    resnet_utils.standard_resnet(2, bottleneck, layers) for layers in (50, 101, 152, 200)
)
