"""Sequences, optionals, maps and optional inputs on the command line."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
ONE = np.float32(1)
ZIP_MAP = """
    graph(%x: f32[2]) {
      %y = ai.onnx.ml.ZipMap(%x) {classlabels_strings = ["cat", "dog"]}
      return %y
    }"""


def write_data_set(folder, model, inputs, output):
    (folder / "test_data_set_0").mkdir()
    model.rename(folder / "model.onnx")
    for name, message in [*((f"input_{i}", x) for i, x in enumerate(inputs)), ("output_0", output)]:
        (folder / "test_data_set_0" / f"{name}.pb").write_bytes(message.SerializeToString())


def sequence(*items):
    return numpy_helper.from_list(
        [np.float32(item) for item in items], "x", onnx.SequenceProto.TENSOR
    )


def optional(item):
    return numpy_helper.from_optional(item, "x", onnx.OptionalProto.TENSOR)


def mapping(**entries):
    return helper.make_map(
        "x", TensorProto.STRING, [key.encode() for key in entries], sequence(*entries.values())
    )


@pytest.mark.parametrize(
    ("kind", "given", "same", "other"),
    [
        (
            helper.make_sequence_type_proto(FLOATS),
            sequence([1], [2, 3]),
            sequence([1], [2, 3]),
            sequence([1], [2, 4]),
        ),
        (helper.make_optional_type_proto(FLOATS), optional(ONE), optional(ONE), optional(None)),
        (
            helper.make_map_type_proto(TensorProto.STRING, FLOATS),
            mapping(a=1, b=2),
            mapping(b=2, a=1),
            mapping(a=2, b=1),
        ),
    ],
    ids=["sequence", "optional", "map"],
)
@pytest.mark.parametrize("is_right", [True, False])
def test_test_data(graft, identity, tmp_path, kind, given, same, other, is_right):
    write_data_set(tmp_path, identity(kind), [given], same if is_right else other)
    (case,) = graft.json("test", tmp_path, status=0 if is_right else 1)["cases"]
    assert case["passed"] if is_right else 'output "y"' in case["error"]


def test_maps_are_printed_and_written(graft, save, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([0.25, 0.75]))
    command = "run", save(ZIP_MAP), "--input", f"x={tmp_path / 'x.npy'}"
    assert '{"cat": 0.25, "dog": 0.75}' in graft(*command).stdout
    graft(*command, "--output-dir", tmp_path / "out")
    assert np.load(tmp_path / "out/y/0/keys.npy").astype(str).tolist() == ["cat", "dog"]
    assert np.load(tmp_path / "out/y/0/values.npy").tolist() == [0.25, 0.75]


def test_a_map_type_prints_as_it_parses(graft, save):
    model = save("graph(%x: map<str,f32>, %y: seq<map<i64,str>>) { return %x, %y }")
    assert "%x: map<str,f32>, %y: seq<map<i64,str>>" in graft("inspect", model).stdout
    assert "{}" in graft("run", model).stdout


def test_an_optional_input_is_fed_if_it_is_named(graft, save, tmp_path):
    model = save(
        onnx.parser.parse_model("""
            <ir_version: 10, opset_import: ["": 21]>
            negated (float w) => (float y) <float w = {2}> { y = Neg(w) }""")
    )
    np.save(tmp_path / "w.npy", ONE)
    assert graft("run", model).stdout.split()[-1] == "-2"
    assert graft("run", model, "--input", f"w={tmp_path / 'w.npy'}").stdout.split()[-1] == "-1"
    write_data_set(
        tmp_path, model, [numpy_helper.from_array(ONE, "w")], numpy_helper.from_array(-ONE)
    )
    assert graft.json("test", tmp_path)["passed"] == 1


def test_a_shorter_sequence_leaves_no_items_of_the_last(graft, tmp_path):
    model = tmp_path / "split.graft"
    model.write_text("graph(%x: f32[n]) { %y = SplitToSequence(%x) return %y }")
    for length in (3, 1):
        graft("run", model, "--shape", f"x={length}", "--output-dir", tmp_path / "out")
    assert [file.name for file in (tmp_path / "out/y").iterdir()] == ["0.npy"]
