"""Initializers that are also inputs."""

import os

import numpy as np
import onnx
import pytest

import graft

X = np.float32([1, 2])


def scaled(ir_version=10):
    return onnx.parser.parse_model(f"""
        <ir_version: {ir_version}, opset_import: ["": 8]>
        scaled (float[n] w, float[2] x, float[1] b) => (float[2] y)
            <float[2] w = {{2, 3}}, float[1] b = {{10}}> {{
            t = Mul(x, w)
            y = Add(t, b)
        }}""")


def result(session, **feeds):
    return session.run(None, {"x": X, **feeds})[0].tolist()


def test_they_are_listed_apart(save):
    session = graft.InferenceSession(save(scaled()))
    assert [value.name for value in session.get_inputs()] == ["x"]
    assert session.get_overridable_initializers() == [
        graft.NodeArg("w", "tensor(float)", ["n"]),
        graft.NodeArg("b", "tensor(float)", [1]),
    ]


@pytest.mark.parametrize("from_bytes", [False, True])
def test_any_of_them_may_be_fed(save, from_bytes):
    path = save(scaled())
    session = graft.InferenceSession(path.read_bytes() if from_bytes else path)
    assert result(session, w=[5.0]) == [15, 20]
    assert result(session) == [12, 16]
    assert result(session, b=[0.0]) == [2, 6]
    assert result(session, w=[1.0, -1.0], b=[1.0]) == [2, -1]
    with pytest.raises(graft.Error, match='no input "bias"'):
        result(session, w=[5.0], bias=[0.0])


def test_before_ir_version_4_they_are_constants(save):
    session = graft.InferenceSession(save(scaled(ir_version=3)))
    assert session.get_overridable_initializers() == []
    with pytest.raises(graft.Error, match='no input "w"'):
        result(session, w=X)


def test_a_changed_file_refuses_only_new_variants(save):
    path = save(scaled())
    session = graft.InferenceSession(path)
    assert result(session, b=[0.0]) == [2, 6]
    os.utime(path, (0, 0))
    assert result(session, b=[1.0]) == [3, 7]
    assert result(session) == [12, 16]
    with pytest.raises(graft.Error, match="has changed since it was loaded"):
        result(session, w=X)


def test_a_relative_path_outlasts_a_change_of_folder(save, monkeypatch):
    path = save(scaled())
    monkeypatch.chdir(path.parent)
    session = graft.InferenceSession(path.name)
    monkeypatch.chdir(path.parent.parent)
    assert result(session, b=[0.0]) == [2, 6]
