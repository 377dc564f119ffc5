"""A session in another process. tests/sdk/test_pickled_plugins.py adds a vendor's plugin."""

import copy
import json
import multiprocessing
import operator
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import graft

X = np.float32([[1, 2]])
WEIGHTS = np.arange(10_000, dtype="f").reshape(2, -1)


def affine(weights=WEIGHTS):
    """y = x @ weights + bias, where the bias is an optional input."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21], metadata_props: ["labels": "cat,dog"]>
        affine (float[n,2] x, float bias = {1}) => (float[n,?] y) {
            product = MatMul(x, weights)
            y = Add(product, bias)
        }""")
    model.graph.initializer.append(numpy_helper.from_array(weights, "weights"))
    return model


def save_with_data(folder, weights=WEIGHTS):
    (folder / "parts").mkdir(parents=True, exist_ok=True)
    (folder / "parts/data").unlink(missing_ok=True)
    path = folder / "model.onnx"
    onnx.save(affine(weights), path, save_as_external_data=True, location="parts/data")
    return path


def assert_works(session):
    np.testing.assert_array_equal(session.run(None, {"x": X}), [X @ WEIGHTS + 1])
    np.testing.assert_array_equal(session.run(None, {"x": X, "bias": 5}), [X @ WEIGHTS + 5])


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_a_pickle_needs_none_of_the_files(tmp_path, protocol):
    session = graft.InferenceSession(save_with_data(tmp_path / "models"))
    pickled = pickle.dumps(session, protocol)
    shutil.rmtree(tmp_path / "models")

    twin = pickle.loads(pickled)

    assert_works(twin)
    assert (twin.get_inputs(), twin.get_modelmeta()) == (
        session.get_inputs(),
        session.get_modelmeta(),
    )
    twin.reload()
    assert_works(twin)
    assert_works(pickle.loads(pickle.dumps(twin)))


def test_another_model_at_the_same_path_does_not_matter(tmp_path):
    pickled = pickle.dumps(graft.InferenceSession(save_with_data(tmp_path)))
    save_with_data(tmp_path, -WEIGHTS)
    assert_works(pickle.loads(pickled))


def test_a_model_among_links_as_in_a_hugging_face_cache(tmp_path):
    cache = tmp_path / "cache"
    model = save_with_data(cache / "snapshot")
    (cache / "blobs").mkdir()
    for blob, file in enumerate([model, model.parent / "parts/data"]):
        file.symlink_to(file.rename(cache / f"blobs/{blob}"))
    pickled = pickle.dumps(graft.InferenceSession(model))
    shutil.rmtree(cache)
    assert_works(pickle.loads(pickled))


def test_data_beside_the_target_of_a_link(tmp_path):
    (tmp_path / "current.onnx").symlink_to(save_with_data(tmp_path / "v1"))
    pickled = pickle.dumps(graft.InferenceSession(tmp_path / "current.onnx"))
    shutil.rmtree(tmp_path / "v1")
    assert_works(pickle.loads(pickled))


def test_a_file_that_has_changed_is_not_pickled(tmp_path):
    session = graft.InferenceSession(save_with_data(tmp_path))
    data = tmp_path / "parts/data"
    # As from an image or an archive that gives all files one date.
    (tmp_path / "retrained").write_bytes((-WEIGHTS).tobytes())
    shutil.copystat(data, tmp_path / "retrained")
    (tmp_path / "retrained").replace(data)
    with pytest.raises(graft.Error, match="data has changed since it was loaded"):
        pickle.dumps(session)


def test_a_file_that_is_gone_is_not_pickled(save):
    path = save(affine())
    session = graft.InferenceSession(path)
    path.unlink()
    with pytest.raises(graft.Error, match=r"is gone; .* from bytes"):
        pickle.dumps(session)


def test_a_file_with_no_name_pickles():
    with open(os.memfd_create("model"), "wb", buffering=0) as file:
        file.write(affine().SerializeToString())
        pickled = pickle.dumps(graft.InferenceSession(f"/proc/self/fd/{file.fileno()}"))
    assert_works(pickle.loads(pickled))


def test_unpickling_says_that_it_needs_a_temporary_folder(arithmetic, monkeypatch, tmp_path):
    pickled = pickle.dumps(graft.InferenceSession(arithmetic))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    with pytest.raises(graft.Error, match="TMPDIR"):
        pickle.loads(pickled)


def test_a_model_from_bytes_pickles(arithmetic):
    session = graft.InferenceSession(arithmetic.read_bytes(), outputs="product")
    feed = dict.fromkeys(["left", "right"], np.float32([[1, 2, 3]]))
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(session)).run(None, feed), [[[1, 4, 9]]]
    )


def test_the_pipeline_travels_as_it_was_loaded(save, tmp_path):
    pipeline = tmp_path / "pipeline.json"
    channels_last = {"pass": "format-refiner", "options": {"default_format": "NHWC"}}
    pipeline.write_text(
        json.dumps({"extends": "default", "replace": {"format-refiner": channels_last}})
    )
    session = graft.InferenceSession(save(affine()), pipeline=pipeline)
    pipeline.write_text("{")
    pickled = pickle.dumps(session)
    assert b'"default_format":"NHWC"' in pickled
    assert_works(pickle.loads(pickled))


def test_a_damaged_package_or_another_version_is_refused(save):
    package, attributes = graft.InferenceSession(save(affine())).__getstate__()
    version = graft.__version__.encode()
    for wrong, cause in [
        (b"", "no packed session"),
        *((package[:size], "cut short") for size in (15, 40, len(package) - 1)),
        (package.replace(version, b"9" * len(version), 1), "packed by Graft 999"),
    ]:
        with pytest.raises(graft.Error, match=cause):
            graft.InferenceSession.__new__(graft.InferenceSession).__setstate__((wrong, attributes))


class Labelled(graft.InferenceSession):
    def __init__(self, model):
        super().__init__(model, graft.SessionOptions(logid="mine"))
        self.labels = ["cat"]


def test_a_deep_copy_needs_no_file_and_has_its_own_attributes(arithmetic):
    session = Labelled(arithmetic)
    arithmetic.unlink()
    twin = copy.deepcopy(session)
    session.labels.clear()
    del session

    assert (type(twin), twin.labels, twin.get_session_options().logid) == (
        Labelled,
        ["cat"],
        "mine",
    )
    assert twin.run(["total"], {"left": [[1, 2, 3]], "right": [[1, 1, 1]]})[0].tolist() == [
        [2, 3, 4]
    ]


@pytest.mark.unsanitized
def test_an_unpickled_session_holds_its_weights_once_and_leaves_no_file(save, tmp_path):
    size = 32 << 20
    session = graft.InferenceSession(save(affine(np.ones((2, size // 8), "f"))))
    (tmp_path / "pickle").write_bytes(pickle.dumps(session))
    (tmp_path / "scratch").mkdir()
    script = f"""
import os, pickle, graft
resident = lambda: int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")
before = resident()
session = pickle.load(open("{tmp_path}/pickle", "rb"))
print(resident() - before, flush=True)
os._exit(0)"""

    environment = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
    grown = int(subprocess.check_output([sys.executable, "-c", script], env=environment))

    assert size < grown < 1.8 * size
    assert list((tmp_path / "scratch").iterdir()) == []


def test_a_spawned_process(save, monkeypatch):
    path = save(affine())
    monkeypatch.chdir(path.parent)
    session = graft.InferenceSession(path.name)
    with multiprocessing.get_context("spawn").Pool(1, os.chdir, ["/"]) as pool:
        results = pool.apply_async(operator.methodcaller("run", None, {"x": X}), [session]).get(120)
    np.testing.assert_array_equal(results, [X @ WEIGHTS + 1])


@pytest.mark.parametrize("pipeline", ["default", "dnnl"])
def test_forks_right_after_runs_on_threads(save, pipeline):
    if pipeline == "dnnl" and b'"dnnl"' not in subprocess.check_output(
        ["graft", "plugins", "--json"]
    ):
        pytest.skip("Graft was built without oneDNN")
    model = save("graph(%x: f32[256,256]) { %y = MatMul(%x, %x) return %y }")
    script = f"""
import os, signal, sys, graft, numpy
load = lambda: graft.InferenceSession("{model}", threads=2, pipeline="{pipeline}")
def check(session):
    assert (session.run(None, dict(x=numpy.ones((256, 256), "f")))[0] == 256).all()
session = load()
for _ in range(8):
    check(session)
    if os.fork() == 0:
        signal.alarm(60)
        check(session)
        check(load())
        del session
        sys.exit()
    assert os.wait()[1] == 0"""
    subprocess.run([sys.executable, "-c", script], check=True)
