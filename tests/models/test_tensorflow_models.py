"""Frozen Keras models and an LSTM give TensorFlow's answers."""

import numpy as np
import pytest

from models.inspection import conversions_between_convolutions
from plugins.frontends.frozen import assert_agrees, freeze, functional, graph_of, tf
from plugins.frontends.onnx_models import random

models = pytest.importorskip("bench.tensorflow_models")
pytestmark = pytest.mark.full

TOLERANCE = 1e-3


@pytest.mark.parametrize("name", ["MobileNetV2", "ResNet50"])
def test_keras_cnn(name, tmp_path):
    graph_def, outputs = freeze(models.keras_cnn(name), tf.TensorSpec([None, 224, 224, 3]))
    assert_agrees(graph_def, outputs, [random(1, 224, 224, 3)], TOLERANCE)

    (tmp_path / "model.pb").write_bytes(graph_def.SerializeToString())
    assert conversions_between_convolutions(tmp_path / "model.pb") == []


def lstm_with_dropout(x, keep):
    return models.lstm(x, 16, lambda h: h / keep * tf.floor(keep + tf.random.uniform(tf.shape(h))))


@pytest.mark.parametrize("form", [graph_of, functional, freeze])
def test_lstm_in_a_while_loop(form):
    specs = tf.TensorSpec([None, None, 8]), tf.TensorSpec([])
    model = form(lstm_with_dropout, *specs)
    for shape in ((1, 1, 8), (20, 3, 8)):
        assert_agrees(*model, [random(*shape), np.float32(1)], TOLERANCE)


@pytest.mark.parametrize("unroll", [False, True])
def test_keras_rnn(unroll):
    layers = tf.keras.layers
    both_ways = layers.Bidirectional(layers.LSTM(8, return_sequences=True, unroll=unroll))
    model = tf.keras.Sequential([layers.Input((6, 4)), both_ways, layers.GRU(5, unroll=unroll)])
    assert_agrees(*freeze(model, tf.TensorSpec([None, 6, 4])), [random(3, 6, 4)], TOLERANCE)
