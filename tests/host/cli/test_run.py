"""`graft run`: given and random inputs, and the files that it writes."""

import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper


def test_runs_on_given_inputs(graft, arithmetic, tmp_path):
    left, right = np.arange(12, dtype=np.float32).reshape(2, 2, 3)
    np.save(tmp_path / "left.npy", left)
    np.save(tmp_path / "right.npy", right)
    inputs = [f"--input={name}={tmp_path / name}.npy" for name in ("right", "left")]
    folder = tmp_path / "made" / "for" / "outputs"

    report = graft.json("run", *inputs, arithmetic, "--output-dir", folder)

    assert report == {
        "outputs": [
            {"name": name, "dtype": "float32", "shape": [2, 3], "file": f"{folder / name}.npy"}
            for name in ("total", "product")
        ]
    }
    np.testing.assert_array_equal(np.load(folder / "total.npy"), left + right)
    np.testing.assert_array_equal(np.load(folder / "product.npy"), left * right)


def test_prints_results_to_stdout_and_notes_to_stderr(graft, save):
    model = save("graph(%x: f32[2,7]) { %y = Shape(%x) return %y }")

    process = graft("run", model)

    assert process.stdout == "y  int64[2]  2, 7\n"
    assert process.stderr == 'note: input "x" is a random float32[2,7]\n'


def test_a_named_size_carries_over_to_other_inputs(graft, arithmetic):
    process = graft("run", arithmetic, "--shape", "left=5x3")
    assert 'input "right" is a random float32[5,3]' in process.stderr


def test_random_inputs_follow_the_seed(graft, arithmetic):
    first = graft("run", arithmetic).stdout
    assert graft("run", arithmetic).stdout == first
    assert graft("run", arithmetic, "--seed", 1).stdout != first


@pytest.fixture
def random_values(graft, identity, tmp_path):
    def random_values(dtype):
        graft("run", identity(np.dtype(dtype)), "--shape", "x=2000", "--output-dir", tmp_path)
        return np.load(tmp_path / "y.npy").view(dtype)

    return random_values


@pytest.mark.parametrize(
    "dtype",
    [
        np.float16,
        np.float32,
        np.float64,
        ml_dtypes.bfloat16,
        ml_dtypes.float8_e4m3fn,
        ml_dtypes.float8_e5m2fnuz,
    ],
)
def test_random_floats_are_signed_fractions(random_values, dtype):
    values = random_values(dtype).astype(float)
    assert -1 <= values.min() < -0.8
    assert 0.8 < values.max() <= 1
    assert 0.4 < np.abs(values).mean() < 0.6


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64])
def test_random_integers_are_digits(random_values, dtype):
    assert set(random_values(dtype)) == set(range(10))


def test_a_failure_on_random_inputs_says_what_to_give(graft, save):
    model = save("""
        graph(%x: f32[n]) {
          %shape = const i64[2] [2, 3]
          %y = Reshape(%x, %shape)
          return %y
        }""")

    message = graft.error("run", model)

    assert "--input x=FILE.npy" in message
    assert "--shape x=1" in message
    graft("run", model, "--shape", "x=6")


def test_other_random_inputs_are_tried(graft, save):
    """Like a network that downsamples, and like BERT with its two token types."""
    model = save("""
        graph(%image: f32[n,1,h,w], %types: i64[20]) {
          %table = const f32[2] [3, 4]
          %small = MaxPool(%image) {kernel_shape = [16,16]}
          %rows = Gather(%table, %types)
          return %small, %rows
        }""")
    notes = graft("run", model).stderr
    assert notes.startswith("note: the first random inputs failed: node ")
    assert '"image" is a random float32[1,1,32,64]' in notes
    assert graft.json("bench", model, "--runs", 2)["runs"] == 2
    assert "--shape image=1x1x4x4" in graft.error("run", model, "--shape", "image=1x1x4x4")


def test_a_run_on_random_inputs_has_a_deadline(graft, save):
    endless = save("""
        graph(%x: f32[2]) {
          %yes = const bool[] [1]
          %y = Loop(_, %yes, %x) {num_carried = 1} graph(%i, %go, %a) {
            %b = Neg(%a)
            return %go, %b
          }
          return %y
        }""")
    assert "--timeout 0.1" in graft.error("run", endless, "--timeout", 0.1)


def test_output_names_stay_in_the_folder_and_apart(graft, identity, tmp_path):
    names = ["../up", str(tmp_path / "absolute"), "a/b", "a_b", "A_B", "a_b-2", "..", "é" * 300]
    folder = tmp_path / "outputs"

    report = graft.json("run", identity(np.dtype("float32"), names), "--output-dir", folder)

    assert [output["name"] for output in report["outputs"]] == names
    files = [Path(output["file"]) for output in report["outputs"]]
    assert sorted(files) == sorted(folder.iterdir()) == sorted(tmp_path.rglob("*.npy"))
    assert len({file.name.lower() for file in files}) == len(names)


def test_an_output_does_not_follow_a_link_of_its_name(graft, save, tmp_path):
    model = save("graph(%x: f32[1]) { %s = SequenceConstruct(%x)  return %x, %s }")
    folder, outside = tmp_path / "outputs", tmp_path / "outside"
    folder.mkdir()
    outside.mkdir()
    (folder / "x.npy").symlink_to(outside / "x.npy")
    (folder / "s").symlink_to(outside)

    graft("run", model, "--output-dir", folder)

    assert list(outside.iterdir()) == []
    assert np.load(folder / "x.npy") == np.load(folder / "s/0.npy")


def test_a_write_that_fails_leaves_the_older_file(save, tmp_path):
    model = save("graph(%x: f32[9999]) { return %x }")
    (tmp_path / "x.npy").write_text("older")
    command = ["prlimit", "--fsize=999", "graft", "run", model, "--output-dir", tmp_path]

    process = subprocess.run(command, capture_output=True, text=True, check=False)

    assert "x.npy: File too large" in process.stderr
    assert (tmp_path / "x.npy").read_text() == "older"
    assert sorted(tmp_path.iterdir()) == [model, tmp_path / "x.npy"]


def test_a_sequence_becomes_a_folder(graft, identity, tmp_path):
    floats = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None)
    model = identity(helper.make_sequence_type_proto(floats))

    (output,) = graft.json("run", model, "--output-dir", tmp_path)["outputs"]

    assert (output["dtype"], output["shape"]) == ("sequence of float32", [0])
    assert output["file"] == str(tmp_path / "y")
    assert list((tmp_path / "y").iterdir()) == []
