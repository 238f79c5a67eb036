"""Which uses of a name that both versions have would mean something else after an upgrade."""

import re

from tf1_compat_rewriter import api
from tf1_compat_rewriter.usage import Use

# The same signature, and another result. tests/tf1/test_differences.py runs those that give a value.
OTHER_RESULTS = {
    "Graph": "gives TF1's shapes, variables and control flow",
    "cond": "unpacks a list of one result in TF1",
    "image.extract_glimpse": "puts the window elsewhere in TF1",
    "image.resize": "samples at the pixels' corners in TF1, and at their centres in TF2",
    "nn.ctc_beam_search_decoder": "merges repeated labels in TF1",
    "nn.softmax_cross_entropy_with_logits": "has no gradient for its labels in TF1",
    "strings.split": "gives a sparse tensor in TF1, and a ragged one in TF2",
    "while_loop": "unpacks a list of one result in TF1",
}
_OTHER_LIBRARIES = re.compile(r"(?:python\.)?(distribute|initializers|keras|lite|losses|metrics|summary)\b")
_SAME_IN_KERAS = re.compile(r"(python\.)?keras\.(datasets\.|utils\.(get_file|to_categorical)$)")
_LAYER = re.compile(r"(?:python\.)?(keras\.(?:layers|activations)\.\w+)")
_OTHER_CLASSES = re.compile(r"(Variable|train\.Checkpoint|data\.(\w*Dataset|experimental))\b")
_OTHER_POSITIONS = {name: int(at) for name, _, at in (text.partition(":") for text in api.OTHER_POSITIONS)}
_SAME_DEFAULTS = {
    "image.crop_and_resize",
    "signal.inverse_stft",
    "signal.inverse_stft_window_fn",
    "signal.stft",
}
_OTHER_DEFAULTS = api.OTHER_DEFAULTS - _SAME_DEFAULTS  # Those are only spelled differently.
_ARGUMENTS_OF_A_CALLBACK = 2  # what a function gets, at most, when it is passed to `map` or to a layer


def other_meaning(use: Use) -> str | None:
    """Why `use` computes one thing in TF1 and another in TF2, if it does."""
    if use.is_import or _SAME_IN_KERAS.match(use.name) or _is_plain_layer(use):
        return None
    passed = use.arguments.positional if use.arguments else _ARGUMENTS_OF_A_CALLBACK
    if use.name == "nn.dropout" and passed > 1:
        return "takes the share to keep in TF1, and the share to drop in TF2"
    if use.name == "where" and passed + len(use.arguments.keywords if use.arguments else ()) > 1:
        return "picks rows by a vector in TF1, and columns in TF2"
    if use.name in OTHER_RESULTS:
        return OTHER_RESULTS[use.name]
    if library := _OTHER_LIBRARIES.match(use.name):
        return f"belongs to another tf.{library[1]} in each version"
    if use.name in _OTHER_DEFAULTS:
        return "has other defaults in each version"
    if passed > _OTHER_POSITIONS.get(use.name, passed):
        return "takes its arguments in another order in each version"
    return None


def other_class(use: Use) -> str | None:
    """Why `use` makes an object that computes the same, but that code of the other version can't take."""
    if not use.is_import and (_is_plain_layer(use) or _OTHER_CLASSES.match(use.name)):
        return "is another class in each version"
    return None


def other_than_compat(use: Use) -> str | None:
    """Why a name of `tf1_compat.v1` differs from the one that `tensorflow.compat.v1` has today."""
    if use.name.startswith(("keras", "python.keras")) and not (
        use.is_import or _SAME_IN_KERAS.match(use.name)
    ):
        return "is Keras 3 today, and would become 1.15's tf.keras"
    if use.name.endswith("cross_entropy_with_logits") and use.arguments and use.arguments.positional:
        return "takes positional arguments today, which 1.15 refused"
    return None


def _is_plain_layer(use: Use) -> bool:
    layer = _LAYER.match(use.name)
    return layer is not None and layer[1] not in api.OTHER_DEFAULTS
