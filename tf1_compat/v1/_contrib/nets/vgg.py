"""VGG (Simonyan and Zisserman 2015), with convolutions in place of its dense layers."""

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib import utils
from tf1_compat.v1._contrib.affine import ZEROS, conv2d, fully_connected
from tf1_compat.v1._contrib.arg_scope import Scope, arg_scope
from tf1_compat.v1._contrib.regularizers import l2_regularizer
from tf1_compat.v1._contrib.transforms import dropout, max_pool2d, repeat

__all__ = ["vgg_16", "vgg_19", "vgg_a", "vgg_arg_scope", "vgg_d", "vgg_e"]


def vgg_arg_scope(weight_decay: float = 0.0005) -> Scope:
    options = {"weights_regularizer": l2_regularizer(weight_decay), "biases_initializer": ZEROS}
    with (
        arg_scope([conv2d, fully_connected], activation_fn=tf.nn.relu, **options),
        arg_scope([conv2d], padding="SAME") as scope,
    ):
        return scope


def _vgg(
    name: str,
    depths: Sequence[int],
    inputs: Any,
    num_classes: int = 1000,
    is_training: Any = True,
    dropout_keep_prob: Any = 0.5,
    spatial_squeeze: bool = True,
    scope: Any = None,
) -> tuple[Any, dict[str, Any]]:
    """The logits, and each layer's output by name."""
    with tf.variable_scope(scope or name, values=[inputs]) as scope:
        collection = f"{scope.original_name_scope}_end_points"
        with arg_scope([conv2d, max_pool2d], outputs_collections=collection):
            net = inputs
            for block, (depth, width) in enumerate(zip(depths, [64, 128, 256, 512, 512], strict=True), 1):
                net = max_pool2d(
                    repeat(net, depth, conv2d, width, 3, scope=f"conv{block}"), 2, scope=f"pool{block}"
                )
            net = conv2d(net, 4096, 7, padding="VALID", scope="fc6")
            net = conv2d(
                dropout(net, dropout_keep_prob, is_training=is_training, scope="dropout6"),
                4096,
                1,
                scope="fc7",
            )
            net = dropout(net, dropout_keep_prob, is_training=is_training, scope="dropout7")
            net = conv2d(net, num_classes, 1, activation_fn=None, normalizer_fn=None, scope="fc8")
        end_points = utils.convert_collection_to_dict(collection)
        if spatial_squeeze:
            net = end_points[f"{scope.name}/fc8"] = tf.squeeze(net, [1, 2], name="fc8/squeezed")
        return net, end_points


vgg_a = utils.network(functools.partial(_vgg, "vgg_a", [1, 1, 2, 2, 2]))
vgg_16 = vgg_d = utils.network(functools.partial(_vgg, "vgg_16", [2, 2, 3, 3, 3]))
vgg_19 = vgg_e = utils.network(functools.partial(_vgg, "vgg_19", [2, 2, 4, 4, 4]))
