"""Frozen Keras models and an LSTM give TensorFlow's answers."""

import numpy as np
import pytest

from models.inspection import conversions_between_convolutions
from plugins.frontends.frozen import assert_agrees, freeze, functional, graph_of, tf
from plugins.frontends.onnx_models import random

pytestmark = pytest.mark.full

TOLERANCE = 1e-3


def keras_cnn(name):
    """With random weights, and batch statistics that keep the signal alive to the end."""
    tf.keras.utils.set_random_seed(0)
    model = getattr(tf.keras.applications, name)(weights=None, classifier_activation=None)
    for layer in model.layers:
        if isinstance(layer, tf.keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(random(2, 224, 224, 3), training=True)
    return model


@pytest.mark.parametrize("name", ["MobileNetV2", "ResNet50"])
def test_keras_cnn(name, tmp_path):
    graph_def, outputs = freeze(keras_cnn(name), tf.TensorSpec([None, 224, 224, 3]))
    assert_agrees(graph_def, outputs, [random(1, 224, 224, 3)], TOLERANCE)

    (tmp_path / "model.pb").write_bytes(graph_def.SerializeToString())
    assert conversions_between_convolutions(tmp_path / "model.pb") == []


def lstm(x, keep):
    """Over [time, batch, 8], with dropout on its outputs."""
    weights, bias = random(8 + 16, 4 * 16), random(4 * 16)
    steps = tf.shape(x)[0]
    inputs = tf.TensorArray(tf.float32, steps).unstack(x)

    def step(t, h, c, outputs):
        gates = tf.nn.bias_add(tf.concat([inputs.read(t), h], 1) @ weights, bias)
        i, f, g, o = tf.split(gates, 4, 1)
        c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
        h = tf.sigmoid(o) * tf.tanh(c)
        mask = tf.floor(keep + tf.random.uniform(tf.shape(h)))
        return t + 1, h, c, outputs.write(t, h / keep * mask)

    zeros = tf.zeros([tf.shape(x)[1], 16])
    start = 0, zeros, zeros, tf.TensorArray(tf.float32, steps)
    _, _, c, outputs = tf.while_loop(lambda t, *_: t < steps, step, start)
    return outputs.stack(), c


@pytest.mark.parametrize("form", [graph_of, functional, freeze])
def test_lstm_in_a_while_loop(form):
    specs = tf.TensorSpec([None, None, 8]), tf.TensorSpec([])
    model = form(lstm, *specs)
    for shape in ((1, 1, 8), (20, 3, 8)):
        assert_agrees(*model, [random(*shape), np.float32(1)], TOLERANCE)


@pytest.mark.parametrize("unroll", [False, True])
def test_keras_rnn(unroll):
    layers = tf.keras.layers
    both_ways = layers.Bidirectional(layers.LSTM(8, return_sequences=True, unroll=unroll))
    model = tf.keras.Sequential([layers.Input((6, 4)), both_ways, layers.GRU(5, unroll=unroll)])
    assert_agrees(*freeze(model, tf.TensorSpec([None, 6, 4])), [random(3, 6, 4)], TOLERANCE)
