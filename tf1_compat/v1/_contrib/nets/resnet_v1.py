"""ResNet, with the activation after each sum (He et al. 2015)."""

import functools
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib import utils
from tf1_compat.v1._contrib.arg_scope import add_arg_scope
from tf1_compat.v1._contrib.nets import resnet_utils
from tf1_compat.v1._contrib.nets.resnet_utils import resnet_arg_scope

__all__ = [
    "bottleneck",
    "resnet_arg_scope",
    "resnet_v1",
    "resnet_v1_50",
    "resnet_v1_101",
    "resnet_v1_152",
    "resnet_v1_200",
    "resnet_v1_block",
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
    with tf.variable_scope(scope, "bottleneck_v1", [inputs]) as scope:
        total = resnet_utils.residual_sum(
            inputs, inputs, depth, depth_bottleneck, stride, rate, activation_fn=None
        )
        return utils.finish(total, tf.nn.relu, outputs_collections, scope)


resnet_v1 = utils.network(functools.partial(resnet_utils.resnet, 1))
resnet_v1_block = functools.partial(resnet_utils.residual_block, bottleneck)
resnet_v1_50, resnet_v1_101, resnet_v1_152, resnet_v1_200 = (
    resnet_utils.standard_resnet(1, bottleneck, layers) for layers in (50, 101, 152, 200)
)
