"""Each mistake raises graft.Error with its cause, and leaves the session usable."""

import numpy as np
import pytest

import graft

ROW = np.ones((1, 3), np.float32)


def test_missing_model(tmp_path):
    with pytest.raises(graft.Error, match=r"absent\.onnx"):
        graft.InferenceSession(tmp_path / "absent.onnx")


def test_damaged_model(damaged):
    with pytest.raises(graft.Error, match=r"damaged\.onnx"):
        graft.InferenceSession(damaged)


def test_no_damaged_byte_is_fatal(arithmetic):
    whole = arithmetic.read_bytes()
    refused = 0
    for at in range(len(whole)):
        for model in (whole[:at], whole[:at] + b"\xff" + whole[at + 1 :]):
            try:
                graft.InferenceSession(model).run(None, {"left": ROW, "right": ROW})
            except graft.Error:
                refused += 1
    assert refused > len(whole)


def test_all_unknown_ops_are_listed(unknown_ops):
    with pytest.raises(graft.Error) as raised:
        graft.InferenceSession(unknown_ops).run(None, {"x": np.zeros(2, np.float32)})
    assert raised.match("Frobnicate")
    assert raised.match("Defenestrate")


def test_bad_pipeline(arithmetic, misspelt_pipeline):
    with pytest.raises(graft.Error, match=r'misspelt\.json.*did you mean "constant-fold"'):
        graft.InferenceSession(arithmetic, pipeline=misspelt_pipeline)


def test_library_that_is_no_plugin(arithmetic, tmp_path):
    (tmp_path / "generic.so").write_text("no library")
    with pytest.raises(graft.Error, match=r"generic\.so"):
        graft.InferenceSession(arithmetic, plugins=tmp_path)


def test_negative_threads(arithmetic):
    with pytest.raises(graft.Error, match="threads is -1"):
        graft.InferenceSession(arithmetic, threads=-1)


@pytest.mark.parametrize(
    ("outputs", "feed", "cause"),
    [
        (None, {"lef": ROW, "right": ROW}, 'did you mean "left"'),
        (None, {"left": ROW, "right": ROW, "extra": ROW}, '"extra"'),
        (None, {"left": ROW}, '"right".*missing|missing.*"right"'),
        (None, {"left": ROW.astype(float), "right": ROW}, '"left".*float64.*float32'),
        (None, {"left": ROW.T, "right": ROW}, r'"left".*\[3,1\].*\[batch,3\]'),
        (None, {"left": ROW.repeat(2, 0), "right": ROW.repeat(3, 0)}, r"\[3,3\]"),
        (None, {0: ROW}, "a name is a str"),
        (None, [ROW, ROW], "input_feed"),
        (["totl"], {"left": ROW, "right": ROW}, 'did you mean "total"'),
        ("total", {"left": ROW, "right": ROW}, "output_names is a list"),
    ],
)
def test_wrong_call(arithmetic, outputs, feed, cause):
    session = graft.InferenceSession(arithmetic)

    with pytest.raises(graft.Error, match=cause):
        session.run(outputs, feed)

    assert session.run(["total"], {"left": ROW, "right": ROW})[0].tolist() == [[2, 2, 2]]
