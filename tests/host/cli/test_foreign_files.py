"""A file that is no model gets a message that says what it is and what to do."""

import gzip
import io
import os
import pickle
import tarfile
import zipfile

import pytest

import graft as module
from plugins.frontends.graphdefs import field


def zip_of(*names):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in names:
            archive.writestr(name, bytes(100_000))
    return stream.getvalue()


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
SAVED_MODEL = field(1, 1) + field(2, field(1, field(4, "serve")) + field(2, bytes(300)))
# What `torch.save` wrote first before it wrote zip files.
TORCH_MAGIC = pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)

FILES = {
    "empty.onnx": (b"", "empty; download"),
    "pointer.onnx": (LFS_POINTER, "Git LFS pointer; .*git lfs pull"),
    "page.onnx": (b"\xef\xbb\xbf\n\n<!DOCTYPE html>\n<html></html>", "HTML page; .*raw file"),
    "saved_model.pb": (SAVED_MODEL, "SavedModel; freeze"),
    "saved_model.pbtxt": (b"saved_model_schema_version: 1\n", "SavedModel; freeze"),
    "graph.pbtxt": (b'# Frozen.\nnode {\n  name: "x"\n}\n', "GraphDef in text form; .*as_text"),
    "model.textproto": (b"ir_version: 10\n", "ONNX model in text form; .*onnx.save"),
    "model.pt": (zip_of("model/data.pkl", "model/data/0"), "PyTorch.*torch.onnx.export"),
    "old.pth": (TORCH_MAGIC + b"\x80\x02", "PyTorch.*torch.onnx.export"),
    "model.pkl": (pickle.dumps({"a": 1}), "pickle; export"),
    "model.safetensors": ((2).to_bytes(8, "little") + b"{}", "safetensors.*export"),
    "model.gguf": (b"GGUF\3\0\0\0", "GGUF.*export"),
    "model.tflite": (b"\x1c\0\0\0TFL3\0\0", "TensorFlow Lite.*tf2onnx"),
    "model.ort": (b"\x14\0\0\0ORTM\0\0", "ONNX Runtime's own format; use the .onnx"),
    "model.h5": (b"\x89HDF\r\n\x1a\n", "Keras.*model.export"),
    "model.keras": (zip_of("config.json", "model.weights.h5"), "Keras model.*model.export"),
    "inputs.npz": (zip_of("x.npy"), "NumPy data; give it as an input"),
    "model.zip": (zip_of("model.onnx"), "zip archive; unpack"),
    "model.onnx.gz": (gzip.compress(b"model"), "gzip; unpack"),
    "model.tar": (tarfile.TarInfo("model.onnx").tobuf(), "tar archive; unpack"),
}


@pytest.mark.parametrize("name", FILES)
def test_from_python_under_any_name_and_as_bytes(name, tmp_path):
    contents, message = FILES[name]
    paths = [tmp_path / other for other in (name, "other.onnx", "other.pb", "other.graft")]
    for path in paths:
        path.write_bytes(contents)
    for model in (*paths, contents):
        with pytest.raises(module.Error, match=f": this is .*{message}"):
            module.InferenceSession(model)
    with pytest.raises(module.Error, match=message):
        module.optimize(paths[0], tmp_path / "out.onnx")


@pytest.mark.parametrize("command", ["run", "bench", "inspect", "verify", "opt", "view"])
def test_from_each_command(graft, command, tmp_path):
    (tmp_path / "model.onnx").write_bytes(LFS_POINTER)
    (tmp_path / "saved_model.pb").write_bytes(SAVED_MODEL)
    output = ["-o", tmp_path / "out"] if command in ("opt", "view") else []
    message = graft.error(command, tmp_path / "model.onnx", *output)
    assert message.startswith(f"error: {tmp_path}/model.onnx: this is a Git LFS pointer; ")
    assert "this is a TensorFlow SavedModel; freeze" in graft.error(command, tmp_path, *output)


def test_from_a_test_case(graft, tmp_path):
    (tmp_path / "model.onnx").write_bytes(LFS_POINTER)
    assert "this is a Git LFS pointer" in graft("test", tmp_path, status=1).stdout


def test_a_pipe_is_not_waited_for(graft, tmp_path):
    os.mkfifo(tmp_path / "model.onnx")
    assert "a pipe or a device" in graft.error("run", tmp_path / "model.onnx")
