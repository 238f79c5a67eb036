"""`initialize` replaces random draws, and keeps what someone chose or trained."""

import random

import keras
import numpy as np
import pytest
from helpers import to_numpy
from hypothesis import given
from hypothesis import strategies as st
from keras import layers, ops
from keras.initializers import Constant

import keras_initkit as initkit
from keras_initkit.initialization.kept import randomness
from keras_initkit.signal.walk import is_kernel

CHOSEN, LOADED = "a constant that was chosen for it", "trained, loaded or assigned"
# These cases differ in nothing that depends on the backend, and JAX would compile each anew.
not_on_jax = pytest.mark.backends("tensorflow", "torch")
RNG = np.random.default_rng(0)
X = RNG.standard_normal((128, 16), "float32")
IMAGES = RNG.standard_normal((32, 8, 8, 4), "float32")
IDS = RNG.integers(50, size=(64, 5))
VECTORS = RNG.standard_normal((50, 8), "float32")
SOBEL = np.float32([[1, 0, -1], [2, 0, -2], [1, 0, -1]])[..., None, None].repeat(4, axis=2)


def changed(model, x=None, **options):
    """The report, and the names of the weights that `initialize` changed."""
    before = model.get_weights()
    report = initkit.initialize(model, x, seed=0, **options)
    after = zip(model.weights, before, model.get_weights(), strict=True)
    names = {"/".join(v.path.split("/")[-2:]) for v, old, new in after if not np.array_equal(old, new)}
    return report, names


def stack(*body, shape=(16,)):
    return keras.Sequential([keras.Input(shape), *body])


def residual(*branch):
    inputs = keras.Input((16,))
    h = stream = layers.Dense(16, name="stem")(inputs)
    for layer in branch:
        h = layer(h)
    return keras.Model(inputs, layers.Dense(3, name="head")(stream + h))


def dense(units=16, activation=None, name="it", **options):
    return layers.Dense(units, activation, name=name, **options)


def inner():
    return dense(activation="relu", name="inner")


def head():
    return dense(3, name="head")


@keras.saving.register_keras_serializable("test_kept")
class Affine(layers.Layer):
    def __init__(self, units=16, kernel="glorot_uniform", bias="zeros", **kwargs):
        super().__init__(**kwargs)
        self.units, self.w_start, self.b_start = units, kernel, bias

    def build(self, shape):
        self.w = self.add_weight((shape[-1], self.units), self.w_start, name="w")
        self.b = self.add_weight((self.units,), self.b_start, name="b") if self.b_start else 0.0

    def call(self, x):
        return ops.tanh(ops.matmul(x, self.w) + self.b)


ZERO = {"kernel_initializer": "zeros"}
TINY = {"kernel_initializer": keras.initializers.VarianceScaling(1e-10, "fan_avg", "uniform")}
STAY = {
    "zero modulation": (
        lambda: joined(
            lambda a, b: ops.tanh(a) * (1 + b) + ops.square(a), dense(name="other"), dense(**ZERO)
        ),
        X,
        "it/kernel",
    ),
    "nearly zero": (lambda: residual(inner(), dense(**TINY)), X, "it/kernel"),
    "zero head": (lambda: stack(inner(), dense(3, **ZERO)), X, "it/kernel"),
    "zero branch end": (lambda: residual(inner(), dense(**ZERO)), X, "it/kernel"),
    "zero gamma": (
        lambda: residual(inner(), layers.BatchNormalization(gamma_initializer="zeros", name="it")),
        X,
        "it/gamma",
    ),
    "prior": (lambda: stack(inner(), dense(1, "sigmoid", bias_initializer=Constant(-9.0))), X, "it/bias"),
    "priors": (lambda: stack(inner(), dense(2, bias_initializer=Constant([-3.0, 1.0]))), X, "it/bias"),
    "small bias": (lambda: stack(dense(16, "relu", bias_initializer=Constant(0.1)), head()), X, "it/bias"),
    "identity": (lambda: stack(dense(kernel_initializer="identity"), head()), X, "it/kernel"),
    "function": (
        lambda: stack(dense(kernel_initializer=lambda shape, dtype: np.tri(16, dtype=dtype)), head()),
        X,
        "it/kernel",
    ),
    "fixed filter": (
        lambda: stack(
            layers.DepthwiseConv2D(3, depthwise_initializer=Constant(SOBEL), name="it"),
            head(),
            shape=(8, 8, 4),
        ),
        IMAGES,
        "it/kernel",
    ),
    "box filter": (
        lambda: stack(
            layers.SeparableConv2D(8, 3, depthwise_initializer=Constant(1 / 9), name="it"), shape=(8, 8, 4)
        ),
        IMAGES,
        "it/depthwise_kernel",
    ),
    "table": (
        lambda: stack(layers.Embedding(50, 8, Constant(VECTORS), name="it"), head(), shape=(5,)),
        IDS,
        "it/embeddings",
    ),
    "identity recurrence": (
        lambda: stack(layers.SimpleRNN(8, recurrent_initializer="identity", name="it"), shape=(4, 4)),
        X.reshape(-1, 4, 4),
        "it/simple_rnn_cell/recurrent_kernel",
    ),
    "gate bias": (lambda: stack(initkit.layers.Highway(gate_bias=-1, name="it"), head()), X, "it/gate_bias"),
    "custom identity": (lambda: stack(Affine(kernel="identity", name="it"), head()), X, "it/w"),
    "custom zeros": (lambda: residual(inner(), Affine(kernel="zeros", name="it")), X, "it/w"),
    "custom prior": (lambda: stack(inner(), Affine(3, bias=Constant(-2.0), name="it")), X, "it/b"),
}


@not_on_jax
@pytest.mark.parametrize("scheme", ["auto", "he"])
@pytest.mark.parametrize("case", STAY)
def test_a_chosen_constant_stays_and_is_listed(case, scheme):
    make, x, path = STAY[case]
    model = make()
    report, names = changed(model, x, scheme=scheme)
    assert path in report.left_alone
    assert {name.split("/")[0] for name in report.left_alone} == {"it"}
    assert "/".join(path.split("/")[-2:]) not in names
    assert names


def test_assigned_values_stay_while_the_draws_beside_them_go():
    table = layers.Embedding(50, 8, weights=[VECTORS], name="table")
    model = stack(table, layers.GlobalAveragePooling1D(), dense(1, "sigmoid"), shape=(5,))
    model.layers[-1].bias.assign([-4.6])
    for _ in range(2):
        report = initkit.initialize(model, IDS)
        assert report.left_alone == {"table/embeddings": LOADED, "it/bias": CHOSEN}
        assert np.array_equal(table.get_weights()[0], VECTORS)
        assert to_numpy(model(IDS)).mean() == pytest.approx(0.01, rel=0.15)


@pytest.mark.parametrize("scale", [1e-3, 1, 100])
def test_a_kept_bias_does_not_count_towards_the_scale(scale):
    model = stack(dense(64, bias_initializer="ones"), head())
    initkit.initialize(model, scale * X, seed=0)
    assert np.square(scale * X @ model.get_weights()[0]).mean() == pytest.approx(1, rel=0.01)


def joined(join, *towers):
    inputs = keras.Input((16,))
    return keras.Model(inputs, head()(join(*(tower(inputs) for tower in towers))))


GO = {
    "zeros before a concatenation": lambda: joined(
        lambda *both: ops.relu(ops.concatenate(both, -1)), dense(**ZERO), dense(name="other")
    ),
    "zeros times zeros": lambda: joined(ops.multiply, dense(**ZERO), dense(name="other", **ZERO)),
    "dead sum": lambda: joined(
        lambda a, b: ops.relu(a + b), dense(bias_initializer=Constant(-20.0)), dense(name="other")
    ),
    "equal recurrence": lambda: stack(layers.Reshape((4, 4)), layers.GRU(8, recurrent_initializer="ones")),
    "tiny everywhere": lambda: stack(dense(16, "relu", **TINY), dense(3, name="head", **TINY)),
    "equal kernel": lambda: stack(dense(kernel_initializer=Constant(0.01)), head()),
    "equal head": lambda: stack(inner(), dense(3, kernel_initializer="ones")),
    "a sum": lambda: stack(inner(), dense(1, kernel_initializer="ones")),
    "equal units": lambda: stack(dense(kernel_initializer=Constant(X[0, :, None].repeat(16, 1))), head()),
    "hidden zeros": lambda: stack(inner(), dense(16, "tanh", **ZERO), head()),
    "zeros everywhere": lambda: stack(dense(16, "relu", **ZERO), dense(3, name="head", **ZERO)),
    "zeros inside a branch": lambda: residual(dense(16, "relu", **ZERO), dense(name="end")),
    "zeros before a relu": lambda: residual(inner(), dense(16, "relu", **ZERO)),
    "zeros before a relu layer": lambda: residual(inner(), dense(**ZERO), layers.ReLU()),
    "hidden zero gamma": lambda: stack(
        dense(name="first"), layers.BatchNormalization(gamma_initializer="zeros"), layers.ReLU(), head()
    ),
    "dead relu": lambda: stack(dense(16, "relu", bias_initializer=Constant(-5.0)), head()),
    "dead gelu": lambda: stack(dense(bias_initializer=Constant(-12.0)), layers.Activation("gelu"), head()),
    "dead branch": lambda: residual(dense(bias_initializer=Constant(-5.0)), layers.ReLU()),
    "dead head": lambda: stack(inner(), dense(3, "relu", bias_initializer=Constant(-5.0))),
    "dead beta": lambda: stack(
        dense(), layers.BatchNormalization(beta_initializer=Constant(-5.0)), layers.ReLU(), head()
    ),
    "saturated": lambda: stack(dense(16, "tanh", bias_initializer=Constant(5.0)), head()),
    "nan": lambda: stack(dense(bias_initializer=Constant(np.nan)), head()),
    "custom": lambda: stack(Affine(kernel="zeros"), Affine(bias=Constant(-8.0)), head()),
}


@not_on_jax
@pytest.mark.parametrize("case", GO)
def test_a_constant_that_makes_the_model_sick_goes(case):
    model = GO[case]()
    for _ in range(2):
        assert not initkit.initialize(model, X, seed=0).left_alone
        assert all(weight.std() > 0.01 for weight in map(to_numpy, filter(is_kernel, model.weights)))
        assert all(np.abs(weight).max() < 2 for weight in model.get_weights() if weight.ndim == 1)


def test_attention_of_zeros_goes_whole_and_a_zero_projection_stays():
    inputs, x = keras.Input((4, 4)), X.reshape(-1, 4, 4)
    attention = layers.MultiHeadAttention(2, 4, kernel_initializer="zeros")
    model = keras.Model(inputs, head()(inputs + attention(inputs, inputs)))
    assert not initkit.initialize(model, x).left_alone
    attention = layers.MultiHeadAttention(2, 4)
    model = keras.Model(inputs, head()(inputs + attention(inputs, inputs)))
    attention.output_dense.kernel.assign(ops.zeros((2, 4, 4)))
    assert {name.split("/")[1] for name in initkit.initialize(model, x).left_alone} == {"attention_output"}


TRUNKS = {
    "dense": lambda: [layers.Dense(16, "relu"), layers.Dense(16, "tanh", kernel_initializer="he_normal")],
    "no bias": lambda: [layers.Dense(16, "relu", use_bias=False, kernel_initializer="he_normal")],
    "batch norm": lambda: [layers.Dense(16, use_bias=False), layers.BatchNormalization(), layers.ReLU()],
    "plain statistics": lambda: [layers.Dense(16), layers.BatchNormalization(scale=False, center=False)],
    "recurrent": lambda: [layers.Reshape((4, 4)), layers.Bidirectional(layers.LSTM(4))],
    "einsum": lambda: [layers.EinsumDense("ab,bcd->acd", (2, 8)), layers.Flatten()],
    "custom": lambda: [Affine(bias=None), Affine()],
    "leading statistics": lambda: [layers.BatchNormalization(scale=False, center=False), layers.Dense(16)],
    "our initializers": lambda: [
        layers.Dense(16, use_bias=False, kernel_initializer=initkit.initializers.HeNormal()),
        layers.LayerNormalization(),
    ],
    "weight normalized": lambda: [initkit.layers.WeightNormalization(layers.Dense(16))],
}


def after_a_step(model):
    """Moves every weight by a little, as the shortest of trainings does."""
    rng = np.random.default_rng(1)
    model.set_weights([w + 1e-3 * rng.choice([-1, 1], w.shape).astype(w.dtype) for w in model.get_weights()])
    return model


@pytest.mark.parametrize("case", TRUNKS)
def test_a_loaded_trunk_stays_and_the_new_head_is_set(case, tmp_path):
    after_a_step(stack(*TRUNKS[case]())).save_weights(tmp_path / "trunk.weights.h5")
    trunk = stack(*TRUNKS[case]())
    assert not initkit.initialize(stack(*TRUNKS[case]()), X).left_alone
    trunk.load_weights(tmp_path / "trunk.weights.h5")
    before, model = trunk.get_weights(), stack(trunk, head())
    for _ in range(2):
        report = initkit.initialize(model, X)
        assert all(map(np.array_equal, before, trunk.get_weights()))
        assert len(report.left_alone) == len(before)
    assert np.square(to_numpy(model(X, training=True))).mean() == pytest.approx(1, rel=0.01)


def test_a_custom_head_on_a_loaded_trunk_is_set():
    trunk = after_a_step(stack(inner()))
    assert changed(stack(trunk, Affine(name="head", bias=None)), X)[1] == {"head/w"}


def test_a_custom_bias_that_has_grown_to_the_size_of_a_draw_is_no_draw():
    trunk = stack(Affine())
    trunk.layers[0].b.assign(0.05 * X[0])
    trunk.layers[0].w.assign(keras.initializers.GlorotUniform()((16, 16)))
    assert changed(stack(trunk, head()), X)[1] == {"head/kernel"}


@pytest.mark.parametrize("deviation", [1e-6, 0.01, 1.0])
def test_a_custom_bias_that_was_drawn_at_any_scale_is_one(deviation):
    initializer = keras.initializers.RandomNormal(0, deviation)
    for bias in (initializer, {"class_name": "RandomNormal", "config": {"stddev": deviation}}):
        assert not initkit.initialize(stack(Affine(128, bias=bias)), X).left_alone


def test_a_kernel_that_was_assigned_stays_even_if_it_looks_like_a_draw():
    model = stack(inner(), head())
    model.layers[0].kernel.assign(keras.initializers.GlorotUniform()((16, 16)))
    assert changed(model, X)[1] == {"head/kernel"}


def test_a_loaded_trunk_that_was_frozen_during_fit_stays():
    trunk = after_a_step(stack(inner()))
    trunk.trainable = False
    model = stack(trunk, head())
    model.compile("adam", "mse")
    model.fit(X, X[:, :3], batch_size=128, verbose=0)
    trunk.trainable = True
    assert changed(model, X)[1] == {"head/kernel", "head/bias"}


def test_a_loaded_optimizer_shows_that_a_custom_layer_was_trained(tmp_path):
    trunk = stack(Affine(kernel="random_normal", bias="random_normal"))
    trunk.compile("sgd", "mse")
    trunk.train_on_batch(X, X)
    trunk.save(tmp_path / "trunk.keras")
    assert changed(stack(keras.saving.load_model(tmp_path / "trunk.keras"), head()), X)[1] == {"head/kernel"}


def fitted():
    model = stack(inner(), dense(3, bias_initializer=Constant(-2.0)))
    model.compile("adam", "mse")
    model.fit(X, X[:, :3], batch_size=128, verbose=0)
    return model


def test_a_loaded_model_leaves_nothing_to_set_until_its_layers_are_picked(tmp_path):
    fitted().save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    before = model.get_weights()
    with pytest.raises(ValueError, match=r'nothing to set .* trained, loaded .* layers="\*"'):
        initkit.initialize(model, X)
    assert all(map(np.array_equal, before, model.get_weights()))
    assert changed(model, X, layers="it")[1] == {"it/kernel", "it/bias"}
    assert "inner/kernel" in changed(model, X, layers="*")[1]
    assert model.get_weights()[-1].tolist() == [-2] * 3


def test_a_fitted_model_starts_as_a_new_one_does():
    model, new = fitted(), stack(inner(), dense(3, bias_initializer=Constant(-2.0)))
    model.compile("sgd", "mse")
    for each in (model, new):
        initkit.initialize(each, X, seed=0)
    assert all(map(np.array_equal, model.get_weights(), new.get_weights()))


def test_weights_that_are_loaded_after_initialize_stay():
    model = stack(inner(), head())
    initkit.initialize(model, X)
    after_a_step(model.layers[0])
    assert changed(model, X)[1] == {"head/kernel"}


def test_a_trunk_that_was_kept_is_kept_again_after_its_head_was_fitted():
    trunk = after_a_step(stack(inner()))
    model = stack(trunk, head())
    initkit.initialize(model, X)
    trunk.trainable = False
    model.compile("adam", "mse")
    model.fit(X, X[:, :3], batch_size=128, verbose=0)
    trunk.trainable = True
    model.compile("sgd", "mse")
    assert changed(model, X)[1] == {"head/kernel", "head/bias"}


def test_a_model_that_was_saved_untrained_is_set(tmp_path):
    body = [layers.Embedding(50, 8), layers.Dense(8, use_bias=False), layers.LSTM(8), head()]
    stack(*body, shape=(5,)).save(tmp_path / "model.keras")
    assert not initkit.initialize(keras.saving.load_model(tmp_path / "model.keras"), IDS).left_alone


def test_statistics_that_a_call_has_moved_are_reset():
    model = stack(dense(), layers.BatchNormalization(), head())
    model(X + 5, training=True)
    assert not initkit.initialize(model, X).left_alone
    assert not to_numpy(model.layers[1].moving_mean).any()


def test_a_layer_that_is_picked_itself_loses_its_chosen_kernel_but_not_its_prior():
    def make():
        block = keras.Sequential([inner(), dense(3, bias_initializer=Constant(-4.0), **ZERO)], name="block")
        return stack(block)

    assert "it/kernel" not in changed(make(), X, layers="block")[1]
    assert changed(make(), X, layers="it")[1] == {"it/kernel"}


def test_looking_at_the_initializers_draws_nothing_from_the_programs_generators():
    def from_numpy(shape, dtype):
        return np.random.normal(size=shape).astype(dtype)

    ours = initkit.initializers.HeNormal()
    model = stack(dense(kernel_initializer=from_numpy), dense(name="head", kernel_initializer=ours))
    keras.utils.set_random_seed(1)
    expected = random.random(), np.random.random()
    keras.utils.set_random_seed(1)
    assert not initkit.initialize(model, X, seed=0).left_alone
    assert (random.random(), np.random.random()) == expected


INITIALIZERS = [
    initkit.initializers.HeNormal,
    initkit.initializers.GlorotUniform,
    initkit.initializers.Orthogonal,
]


@given(
    st.sampled_from(INITIALIZERS), st.lists(st.integers(2, 40), min_size=2, max_size=3), st.integers(0, 999)
)
def test_any_draw_passes_for_one(kind, shape, seed):
    first, second = (kind(seed=seed + offset).draw(tuple(shape), "float32") for offset in (0, 1000))
    assert randomness.resembles(first, second)
    assert randomness.is_random_kernel(first)


def test_a_learned_direction_does_not():
    first, second = RNG.standard_normal((2, 128, 128))
    trained = first + 0.3 * np.outer(second[0], second[1])
    assert not randomness.is_random_kernel(trained)
    assert not randomness.resembles(trained, second)
