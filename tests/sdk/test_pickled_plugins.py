"""A vendor's plugin travels with a pickled session."""

import copy
import pickle
import shutil
import subprocess
import sys

import pytest

import graft


def answer(session):
    """The plugin's kernel adds its ADDEND."""
    return session.run(None, {"x": [1.0]})[0].item() - 1


@pytest.fixture
def session(workbench, monkeypatch):
    workbench.build(ADDEND=10)
    (workbench.folder / "heir").mkdir()
    (workbench.folder / "heir/last.json").write_text('{"extends": "../pipeline.json"}')
    monkeypatch.chdir(workbench.folder)
    session = graft.InferenceSession("model.graft", pipeline="heir/last.json")
    monkeypatch.chdir("/")
    return session


def test_on_a_machine_without_any_of_the_files(workbench, session):
    pickled = pickle.dumps(session)
    shutil.rmtree(workbench.folder)
    twin = pickle.loads(pickled)
    assert answer(twin) == answer(pickle.loads(pickle.dumps(twin))) == 10


def test_no_other_library_stands_in(workbench, session, monkeypatch):
    pickled = pickle.dumps(session)
    workbench.build(ADDEND=20)
    (workbench.folder / "generic.so").write_text("no library")
    monkeypatch.setenv("GRAFT_PLUGIN_PATH", str(workbench.folder))
    assert answer(pickle.loads(pickled)) == 10


def test_a_rebuilt_plugin_is_pickled_only_after_a_reload(workbench, session):
    workbench.build(ADDEND=20)
    with pytest.raises(graft.Error, match=r"acme\.so, which has changed"):
        pickle.dumps(session)
    session.reload()
    assert answer(pickle.loads(pickle.dumps(session))) == 20


def test_a_deep_copy_reloads_on_its_own(workbench, session):
    twin = copy.deepcopy(session)
    workbench.build(ADDEND=20)
    twin.reload()
    assert (answer(session), answer(twin)) == (10, 20)


def test_the_libraries_beside_a_plugin_stay_behind(workbench):
    helper = workbench.folder / "libpickled.so"
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", helper], check=True)
    links = ["-Wl,--no-as-needed,-rpath,$ORIGIN", "-L", workbench.folder, "-lpickled"]
    workbench.build(*links, ADDEND=10)
    pickled = pickle.dumps(graft.InferenceSession(workbench.model, pipeline=workbench.pipeline))

    def unpickle():
        script = "import pickle, sys; pickle.load(sys.stdin.buffer)"
        command = [sys.executable, "-c", script]
        return subprocess.run(command, input=pickled, capture_output=True, check=False)

    assert unpickle().returncode == 0
    shutil.rmtree(workbench.folder)
    assert b"libpickled.so: cannot open" in unpickle().stderr
