"""A GAN with two optimizers and a gradient penalty, written as each backend's users write one."""

import keras
from helpers import BACKEND
from keras import layers, ops


class GAN(keras.Model):
    def __init__(self, scales=(None, None)):
        super().__init__()
        keras.utils.set_random_seed(0)
        self.generator = keras.Sequential([keras.Input((6,)), layers.Dense(6, "tanh", name="g")], name="gen")
        self.critic = keras.Sequential(
            [keras.Input((6,)), layers.Dense(5, "tanh", name="c"), layers.Dense(1, name="out")], name="critic"
        )
        self.compile()
        self.critic_optimizer, self.generator_optimizer = (
            keras.optimizers.SGD(0.1, loss_scale_factor=scale) for scale in scales
        )
        self.critic_optimizer.build(self.critic.trainable_variables)
        self.generator_optimizer.build(self.generator.trainable_variables)
        self.built = True

    def call(self, x):
        return self.critic(self.generator(x))

    def critic_loss(self, x):
        penalty = ops.mean(ops.square(input_gradient(self.critic, x)))
        return self.critic_optimizer.scale_loss(ops.mean(self(x)) - ops.mean(self.critic(x)) + penalty)

    def generator_loss(self, x):
        return self.generator_optimizer.scale_loss(-ops.mean(ops.square(self(x))))

    def phases(self):
        yield self.critic_loss, self.critic.trainable_variables, self.critic_optimizer
        yield self.generator_loss, self.generator.trainable_variables, self.generator_optimizer

    def train_step(self, *args):
        return STEPS[BACKEND](self, *args)


def input_gradient(function, x):
    if BACKEND == "jax":
        import jax

        return jax.grad(lambda x: ops.sum(function(x)))(x)
    if BACKEND == "torch":
        import torch

        x = x.clone().requires_grad_()
        return torch.autograd.grad(function(x).sum(), x, create_graph=True)[0]
    import tensorflow as tf

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x)


def tensorflow_step(gan, x):
    import tensorflow as tf

    for loss, variables, optimizer in gan.phases():
        with tf.GradientTape() as tape:
            value = loss(x)
        optimizer.apply_gradients(zip(tape.gradient(value, variables), variables, strict=True))
    return {"loss": value}


def torch_step(gan, x):
    import torch

    for loss, variables, optimizer in gan.phases():
        gan.zero_grad()
        (value := loss(x)).backward()
        with torch.no_grad():
            optimizer.apply([variable.value.grad for variable in variables], variables)
    return {"loss": value.detach()}


def jax_step(gan, state, x):
    import jax

    values = dict(zip(map(id, gan.trainable_variables), state[0], strict=True))
    for loss, variables, optimizer in gan.phases():

        def of(weights, loss=loss, variables=variables):
            mapping = [(variable, values[id(variable)]) for variable in gan.trainable_variables]
            with keras.StatelessScope([*mapping, *zip(variables, weights, strict=True)]):
                return loss(x)

        weights = [values[id(variable)] for variable in variables]
        value, gradients = jax.value_and_grad(of)(weights)
        weights, _ = optimizer.stateless_apply([v.value for v in optimizer.variables], gradients, weights)
        values.update(zip(map(id, variables), weights, strict=True))
    return {"loss": value}, (list(values.values()), *state[1:])


STEPS = {"tensorflow": tensorflow_step, "torch": torch_step, "jax": jax_step}
