"""Weights in other files are read, but only from the model's folder."""

import os

import numpy as np
import pytest
from onnx import TensorProto

import graft
from plugins.frontends.onnx_models import model_of, parse

WEIGHTS = np.float32([1, 2, 3, 4])


@pytest.fixture
def folder(tmp_path):
    """A model's folder, with weights.bin both in it and beside it."""
    (tmp_path / "model").mkdir()
    WEIGHTS.tofile(tmp_path / "weights.bin")
    WEIGHTS.tofile(tmp_path / "model" / "weights.bin")
    return tmp_path / "model"


def external(name, element, dims, location="weights.bin", **entries):
    tensor = TensorProto(
        name=name, data_type=element, dims=dims, data_location=TensorProto.EXTERNAL
    )
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def write_model(folder, location="weights.bin", count=4, **entries):
    tensor = external("w", TensorProto.FLOAT, [count], location, **entries)
    path = folder / "model.onnx"
    path.write_bytes(model_of([], {}, ["w"], initializer=[tensor]).SerializeToString())
    return path


def weights_of(model):
    return graft.InferenceSession(model).run(None, {})[0].tolist()


def test_offset_and_length(folder):
    assert weights_of(write_model(folder, count=2, offset=4, length=8)) == [2, 3]


def test_a_model_in_the_current_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert weights_of(write_model(folder, "./weights.bin").name) == WEIGHTS.tolist()


def test_links_into_a_store(folder, tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    (snapshot / "model.onnx").symlink_to(write_model(folder, "model.data"))
    (snapshot / "model.data").symlink_to(folder / "weights.bin")
    assert weights_of(snapshot / "model.onnx") == WEIGHTS.tolist()


def test_a_link_to_the_model_alone(folder, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "latest.onnx").symlink_to(write_model(folder))
    assert weights_of(tmp_path / "links" / "latest.onnx") == WEIGHTS.tolist()


@pytest.mark.parametrize("location", ["../weights.bin", "{outside}", "link", "up/weights.bin"])
def test_nothing_outside_the_folder_is_read(folder, location):
    outside = folder.parent / "weights.bin"
    (folder / "link").symlink_to(outside)
    (folder / "up").symlink_to(folder.parent)
    with pytest.raises(graft.Error, match="outside the model's folder"):
        weights_of(write_model(folder, location.format(outside=outside)))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "gone.bin"}, "gone.bin is missing"),
        ({"location": "."}, "not a file"),
        ({"length": 12}, "has length 12; its shape needs 16"),
        ({"offset": 4}, "truncated"),
        ({"offset": 2**64 - 1}, "truncated"),
        ({"count": 2**40}, "truncated"),
        ({"offset": -4}, "not a count of bytes"),
    ],
)
def test_bad_entries(folder, entries, message):
    with pytest.raises(graft.Error, match=message):
        weights_of(write_model(folder, **entries))


def test_a_pipe_is_not_waited_for(folder):
    os.mkfifo(folder / "pipe")
    with pytest.raises(graft.Error, match='"pipe" is not a file'):
        weights_of(write_model(folder, "pipe"))


def test_weights_that_were_never_fetched(folder):
    (folder / "weights.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(graft.Error, match=r"weights\.bin: this is a Git LFS pointer"):
        weights_of(write_model(folder, count=400))


def test_bytes_have_no_folder(folder):
    with pytest.raises(graft.Error, match="load the model from its path"):
        weights_of(write_model(folder).read_bytes())


@pytest.mark.full
def test_a_model_of_over_2_gib(folder):
    """One weight of more than 2**31 elements, and one that lies past 4 GiB in a sparse file."""
    rows, width, far = 2**21 + 8, 2**10, 2**32 + 12
    last = np.arange(width).astype(np.int8)
    matrix = np.linspace(-1, 1, width * 8, dtype=np.float32).reshape(width, 8)
    with (folder / "weights.bin").open("wb") as file:
        file.seek((rows - 1) * width)
        file.write(last.tobytes())
        file.seek(far)
        file.write(matrix.tobytes())
    model = parse("""
        large (int64[2] i) => (float[2,8] y) {
            rows = Gather(table, i)
            x = Cast<to = 1>(rows)
            y = MatMul(x, matrix)
        }""")
    model.graph.initializer.extend(
        [
            external("table", TensorProto.INT8, [rows, width], length=rows * width),
            external("matrix", TensorProto.FLOAT, matrix.shape, offset=far),
        ]
    )
    (folder / "model.onnx").write_bytes(model.SerializeToString())

    (y,) = graft.InferenceSession(folder / "model.onnx").run(None, {"i": np.int64([rows - 1, 5])})

    np.testing.assert_allclose(y, [last @ matrix.astype(np.float64), np.zeros(8)], rtol=1e-4)
