"""Where each module of TensorFlow 1.15 gets its names from today.

A source is `"module"` for all of a module's names, or `"module: name old=new"` for some. The first
source that has a name supplies it. A module that is not listed takes its sources from its parent's.
"""

_TF = "tensorflow._api.v2.compat.v1"
_PYTHON = "tensorflow.python"
_KERAS = "tf_keras.api._v1.keras"
_OWN = "tf1_compat.v1"
_CONTRIB = f"{_OWN}._contrib"


def _contrib(modules: str) -> list[str]:
    return [f"{_CONTRIB}.{module}" for module in modules.split()]


def _moved(module: str, *sources: str) -> dict[str, list[str]]:
    """A module of `tensorflow.python` that still exists, and where its other names went."""
    return {f"python.{module}": [*sources, f"{_PYTHON}.{module}"]}


_SHARED_INITIALIZERS = """constant=Constant glorot_normal=GlorotNormal glorot_uniform=GlorotUniform ones=Ones
    orthogonal=Orthogonal random_normal=RandomNormal random_uniform=RandomUniform zeros=Zeros
    truncated_normal=TruncatedNormal uniform_unit_scaling=UniformUnitScaling
    variance_scaling=VarianceScaling"""
_SET_SEED = f"{_OWN}._seeds: set_random_seed"
_NN = f"""{_OWN}._core: atrous_conv2d_transpose conv1d_transpose conv2d_transpose conv3d_transpose
    depthwise_conv2d_native fused_batch_norm sigmoid_cross_entropy_with_logits
    softmax_cross_entropy_with_logits sparse_softmax_cross_entropy_with_logits"""
_STATIC_RNNS = "static_rnn static_bidirectional_rnn static_state_saving_rnn"
_CELLS = [f"{_KERAS}.__internal__.legacy.rnn_cell"]
_CELL_INTERNALS = [
    *_CELLS,
    "tf_keras.src.layers.rnn.legacy_cells: LayerRNNCell",
    f"{_CONTRIB}.wrappers: _linear=linear _Linear=Linear",
    f"{_PYTHON}.ops.rnn_cell_impl",
]
_VARIABLES = [
    *_contrib("arg_scope variables checkpoints"),
    f"{_TF}.train: assert_global_step create_global_step get_global_step get_or_create_global_step",
]
_LAYERS = [
    *_contrib("initializers regularizers affine normalization batch_norm transforms embeddings"),
    *_contrib("gdn legacy_layers optimize summaries"),
    f"{_TF}.nn: safe_embedding_lookup_sparse",
]

SOURCES: dict[str, list[str]] = {
    # The core
    "": [
        f"{_OWN}._init_ops: {_SHARED_INITIALIZERS.replace('=', '_initializer=')}",
        _SET_SEED,
        f"{_OWN}._core: VERSION __version__=VERSION angle disable_v2_behavior enable_eager_execution",
        _TF,
    ],
    "config": [f"{_OWN}._core: experimental_list_devices=list_devices", f"{_TF}.config"],
    "core": ["tensorflow.core"],
    "estimator": [f"{_OWN}._core: ModeKeys"],
    "examples.tutorials.mnist.input_data": _contrib("mnist"),
    "image": [f"{_OWN}._image: adjust_hue per_image_standardization resize_image_with_pad", f"{_TF}.image"],
    "initializers": [
        f"{_OWN}._init_ops: {_SHARED_INITIALIZERS} identity=Identity",
        f"{_OWN}._init_ops: he_normal he_uniform lecun_normal lecun_uniform",
        f"{_TF}.initializers",
    ],
    "keras": [_KERAS],
    "layers": [f"{_KERAS}.__internal__.legacy.layers"],
    "math": [f"{_OWN}._core: angle", f"{_TF}.math"],
    "nn": [_NN, f"{_TF}.nn"],
    "nn.rnn_cell": _CELLS,
    "random": [_SET_SEED, f"{_TF}.random"],
    "version": [f"{_OWN}._core: VERSION", f"{_TF}.version"],
    # tf.contrib
    "contrib.crf": _contrib("crf"),
    "contrib.data": [
        *_contrib("data"),
        f"{_TF}.data: Dataset FixedLengthRecordDataset Iterator TFRecordDataset TextLineDataset",
        f"{_TF}.data.experimental",
    ],
    "contrib.distributions": [*_contrib("distributions"), f"{_TF}.distributions"],
    "contrib.eager": [
        *_contrib("eager"),
        f"{_OWN}._core: enable_eager_execution list_devices",
        f"{_TF}: GradientTape TensorSpec custom_gradient executing_eagerly",
        f"{_TF}: in_eager_mode=executing_eagerly py_func=py_function",
        f"{_CONTRIB}.renamed: defun=function function make_template",
        f"{_TF}.train: Checkpoint",
        f"{_PYTHON}.eager.backprop: gradients_function implicit_gradients=implicit_grad",
        f"{_PYTHON}.eager.backprop: implicit_value_and_gradients=implicit_val_and_grad",
        f"{_PYTHON}.eager.backprop: value_and_gradients_function=val_and_grad_function",
        f"{_PYTHON}.eager.context: num_gpus",
        f"{_PYTHON}.ops.resource_variable_ops: Variable=ResourceVariable",
        f"{_PYTHON}.ops.variable_scope: EagerVariableStore",
    ],
    "contrib.framework": [
        *_VARIABLES,
        f"{_OWN}._init_ops: convolutional_delta_orthogonal=ConvolutionDeltaOrthogonal",
        f"{_TF}: TensorSpec argsort assert_same_float_dtype assert_scalar is_tensor sort",
        f"{_TF}: convert_to_tensor_or_sparse_tensor",
        f"{_CONTRIB}.renamed: init_from_checkpoint list_variables load_checkpoint load_variable reduce_sum_n",
        f"{_PYTHON}.framework.ops: get_name_scope prepend_name_scope strip_name_scope",
        f"{_PYTHON}.framework.ops: get_graph_from_inputs=_get_graph_from_inputs",
        f"{_PYTHON}.framework.smart_cond: smart_case smart_cond smart_constant_value",
        f"{_PYTHON}.framework.tensor: BoundedTensorSpec",
        f"{_OWN}._core: remove_squeezable_dimensions",
        f"{_PYTHON}.ops.data_flow_ops: RecordInput",
        f"{_PYTHON}.ops.init_ops: convolutional_orthogonal_1d convolutional_orthogonal_2d",
        f"{_PYTHON}.ops.init_ops: convolutional_orthogonal_3d",
        f"{_PYTHON}.util.deprecation: deprecated deprecated_arg_values deprecated_args",
    ],
    "contrib.image": _contrib("image"),
    "contrib.layers": _LAYERS,
    "contrib.layers.utils": _contrib("utils"),
    "contrib.learn": [f"{_OWN}._core: ModeKeys=LearnModeKeys"],
    "contrib.learn.datasets": [f"{_CONTRIB}.mnist: load_dataset"],
    "contrib.learn.datasets.base": [f"{_CONTRIB}.mnist: Datasets maybe_download"],
    "contrib.learn.preprocessing": _contrib("vocabulary"),
    "contrib.legacy_seq2seq": [
        *_contrib("seq2seq.unrolled seq2seq.unrolled_models"),
        f"{_CONTRIB}.seq2seq.losses: sequence_loss=unrolled_loss sequence_loss_by_example model_with_buckets",
        f"{_CONTRIB}.seq2seq.unrolled: _extract_argmax_and_embed=greedy_loop",
    ],
    "contrib.lookup": [
        f"{_TF}.lookup: KeyValueTensorInitializer TextFileIndex TextFileInitializer",
        f"{_PYTHON}.ops.lookup_ops: IdTableWithHashBuckets MutableHashTable index_table_from_file",
        f"{_PYTHON}.ops.lookup_ops: index_to_string_table_from_file",
        *_contrib("lookup"),
    ],
    "contrib.losses": [
        *_contrib("losses"),
        f"{_TF}.losses: add_loss get_losses get_regularization_losses get_total_loss",
    ],
    "contrib.metrics": [
        *_contrib("metrics"),
        f"{_TF}: confusion_matrix",
        f"{_TF}.metrics: streaming_mean=mean streaming_mean_tensor=mean_tensor",
    ],
    "contrib.nn": [*_contrib("nn"), f"{_OWN}._core: conv1d_transpose", f"{_PYTHON}.ops.nn_ops: nth_element"],
    "contrib.opt": _contrib("optimizers"),
    "contrib.rnn": [
        *_CELLS,
        *_contrib("cells conv_cells fused_cells wrappers"),
        "tf_keras.src.layers.rnn.legacy_cells: LayerRNNCell",
        f"{_TF}.nn: {_STATIC_RNNS}",
        f"{_PYTHON}.ops.rnn: transpose_batch_time=_transpose_batch_time",
    ],
    "contrib.rnn.python.ops.core_rnn_cell": [*_contrib("wrappers"), *_CELL_INTERNALS],
    "contrib.seq2seq": [
        *_contrib("seq2seq.attention seq2seq.attention_wrapper seq2seq.beam_search"),
        *_contrib("seq2seq.decoding seq2seq.helpers"),
        f"{_CONTRIB}.seq2seq.losses: sequence_loss",
    ],
    "contrib.seq2seq.python.ops.attention_wrapper": [
        *_contrib("seq2seq.attention seq2seq.attention_wrapper"),
        f"{_CONTRIB}.seq2seq.attention_wrapper: _compute_attention=attend",
        f"{_CONTRIB}.seq2seq.attention: _BaseAttentionMechanism=MemoryAttention",
        f"{_CONTRIB}.seq2seq.attention: _bahdanau_score=bahdanau_score _luong_score=luong_score",
    ],
    "contrib.signal": [f"{_TF}.signal"],
    "contrib.slim": [*_LAYERS, *_VARIABLES, f"{_CONTRIB}.transforms: pool"],
    "contrib.slim.learning": [
        f"{_CONTRIB}.training: create_train_op=slim_create_train_op",
        *_contrib("slim_learning training"),
    ],
    "contrib.slim.model_analyzer": _contrib("model_analyzer"),
    "contrib.slim.nets.resnet_utils": _contrib("nets.resnet_utils"),
    "contrib.slim.nets.resnet_v1": _contrib("nets.resnet_v1"),
    "contrib.slim.nets.resnet_v2": _contrib("nets.resnet_v2"),
    "contrib.slim.nets.vgg": _contrib("nets.vgg"),
    "contrib.tensorboard.plugins.projector": [
        f"{_CONTRIB}.renamed: visualize_embeddings",
        "tensorboard.plugins.projector",
    ],
    "contrib.training": [*_contrib("hparams training"), f"{_TF}.train: checkpoints_iterator"],
    "contrib.util": [
        f"{_TF}: constant_value=get_static_value make_ndarray make_tensor_proto",
        f"{_PYTHON}.framework.meta_graph: ops_used_by_graph_def stripped_op_list_for_graph",
    ],
    # tensorflow.python
    "python": [_PYTHON],
    "python.keras": [_KERAS, "tf_keras.src"],
    "python.keras.utils.generic_utils": [f"{_KERAS}.utils", "tf_keras.src.utils.generic_utils"],
    "python.keras.utils.tf_utils": [
        "tf_keras.src.utils.control_flow_util: constant_value smart_cond",
        "tf_keras.src.utils.tf_utils",
    ],
    "python.layers.base": ["tf_keras.src.legacy_tf_layers.base", f"{_KERAS}.layers: InputSpec"],
    "python.layers.layers": [f"{_KERAS}.__internal__.legacy.layers"],
    **{
        f"python.layers.{module}": [f"tf_keras.src.legacy_tf_layers.{module}"]
        for module in ("convolutional", "core", "normalization", "pooling")
    },
    "python.ops.rnn_cell": _CELL_INTERNALS,
    "python.ops.rnn_cell_impl": _CELL_INTERNALS,
    "python.training.checkpoint_management": [f"{_PYTHON}.checkpoint.checkpoint_management"],
    "python.training.tracking": [f"{_PYTHON}.trackable", f"{_PYTHON}.checkpoint: util=checkpoint"],
    **_moved("framework.graph_util", f"{_TF}.graph_util: convert_variables_to_constants"),
    **_moved(
        "framework.ops",
        f"{_TF}: IndexedSlices Tensor convert_to_tensor_or_indexed_slices",
        f"{_TF}: register_tensor_conversion_function",
    ),
    **_moved("framework.tensor_shape", f"{_OWN}._core: matrix scalar vector"),
    **_moved("ops.array_ops", f"{_TF}: stack unstack"),
    **_moved("ops.control_flow_ops", f"{_TF}: Assert case cond switch_case while_loop"),
    **_moved("ops.nn", _NN, f"{_TF}.nn: bidirectional_dynamic_rnn dynamic_rnn raw_rnn {_STATIC_RNNS}"),
    **_moved("ops.random_ops", f"{_TF}: random_crop"),
    **_moved("ops.variable_scope", f"{_TF}: disable_resource_variables enable_resource_variables"),
    **_moved(
        "ops.variables",
        f"{_TF}: VariableV1=Variable is_variable_initialized",
        f"{_PYTHON}.ops.ref_variable: RefVariable",
    ),
    **_moved(
        "util.nest",
        f"{_PYTHON}.util.nest: is_sequence=is_nested is_sequence_or_composite=is_nested_or_composite",
    ),
    **_moved("pywrap_tensorflow", f"{_TF}.train: NewCheckpointReader"),
}

# Modules that are another module under a second name. TF1 code reached into contrib's own layout.
ALIASES = {
    path: target
    for target, paths in {
        "": ["compat.v1"],
        "flags": ["app.flags"],
        "nn": ["contrib.slim.nn"],
        "keras": ["contrib.keras"],
        "lite": ["contrib.lite"],
        "autograph": ["contrib.autograph"],
        "python.util.nest": ["contrib.framework.nest"],
        "python.pywrap_tensorflow": ["pywrap_tensorflow"],
        "examples.tutorials.mnist.input_data": ["contrib.learn.datasets.mnist"],
        "contrib.crf": ["contrib.crf.python.ops.crf"],
        "contrib.eager": ["contrib.eager.python.tfe"],
        "contrib.framework": [
            f"contrib.framework.python.{module}" for module in ("ops", "framework.checkpoint_utils")
        ]
        + ["contrib.framework.variables", "contrib.slim.variables"],
        "contrib.layers": [
            f"contrib.{package}.{module}"
            for package in ("layers", "slim")
            for module in (
                "initializers",
                "layers",
                "normalization",
                "optimizers",
                "regularizers",
                "summaries",
            )
        ]
        + ["contrib.layers.python.layers"],
        "contrib.layers.utils": ["contrib.slim.utils"],
        "contrib.learn": ["contrib.learn.python.learn"],
        "contrib.legacy_seq2seq": ["contrib.legacy_seq2seq.python.ops.seq2seq"],
        "contrib.losses": ["contrib.slim.losses"],
        "contrib.metrics": ["contrib.slim.metrics"],
        "contrib.rnn": [f"contrib.rnn.python.ops.{module}" for module in ("lstm_ops", "rnn", "rnn_cell")],
        "contrib.seq2seq": [
            f"contrib.seq2seq.python.ops.{module}"
            for module in ("basic_decoder", "beam_search_decoder", "decoder", "helper", "loss")
        ],
        "contrib.slim": ["contrib.slim.python.slim"],
        "contrib.training": [
            f"contrib.training.python.training.{module}" for module in ("hparam", "training")
        ],
    }.items()
    for path in paths
}
