"""TensorFlow models with seeded random weights, as GraphDefs from the input "x0" to "y"."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from plugins.frontends.frozen import freeze, graph_of
from plugins.frontends.onnx_models import random


def keras_cnn(name: str) -> Any:
    """With batch statistics that keep the signal alive to the end."""
    tf.keras.utils.set_random_seed(0)
    model = getattr(tf.keras.applications, name)(weights=None, classifier_activation=None)
    for layer in model.layers:
        if isinstance(layer, tf.keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(random(2, 224, 224, 3), training=True)
    return model


def lstm(x: Any, width: int, on_output: Callable[[Any], Any] = tf.identity) -> tuple[Any, Any]:
    """A while loop over [time, batch, features]. Gives all its outputs, and its last cell."""
    weights, bias = random(x.shape[2] + width, 4 * width) * width**-0.5, random(4 * width)
    steps = tf.shape(x)[0]
    inputs = tf.TensorArray(tf.float32, steps).unstack(x)

    def step(t: Any, h: Any, c: Any, outputs: Any) -> Any:
        gates = tf.nn.bias_add(tf.concat([inputs.read(t), h], 1) @ weights, bias)
        i, f, g, o = tf.split(gates, 4, 1)
        c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
        h = tf.sigmoid(o) * tf.tanh(c)
        return t + 1, h, c, outputs.write(t, on_output(h))

    zeros = tf.zeros([tf.shape(x)[1], width])
    start = 0, zeros, zeros, tf.TensorArray(tf.float32, steps)
    _, _, c, outputs = tf.while_loop(lambda t, *_: t < steps, step, start)
    return outputs.stack(), c


def _write(form: Any, model: Callable[[Any], Any], shape: list[int | None], target: Path) -> None:
    graph_def, _ = form(lambda x: tf.identity(model(x), "y"), tf.TensorSpec(shape))
    target.write_bytes(graph_def.SerializeToString())


def frozen_cnn(name: str, target: Path) -> None:
    _write(freeze, keras_cnn(name), [None, 224, 224, 3], target)


def frozen_rnn(layer: str, target: Path) -> None:
    tf.keras.utils.set_random_seed(0)
    model = getattr(tf.keras.layers, layer)(128, return_sequences=True)
    model.build((None, None, 64))
    _write(freeze, model, [None, None, 64], target)


def loop_with_tensor_arrays(width: int, target: Path) -> None:
    _write(graph_of, lambda x: lstm(x, width)[0], [None, None, 64], target)
