"""A failure exits with 1 and wrong usage with 2, and both name the cause."""

import numpy as np
import pytest

each_command = pytest.mark.parametrize("command", ["run", "bench", "inspect"])


@each_command
def test_missing_model(graft, command, tmp_path):
    assert "absent.onnx" in graft.error(command, tmp_path / "absent.onnx")


@each_command
def test_damaged_model(graft, command, damaged):
    assert "damaged.onnx" in graft.error(command, damaged)


def test_a_model_that_is_empty_or_a_folder(graft, save, tmp_path):
    empty = save("")
    assert str(empty) in graft.error("run", empty)
    assert str(tmp_path) in graft.error("run", tmp_path)
    assert "path is empty" in graft.error("run", "")


def test_all_unknown_ops_are_listed(graft, unknown_ops):
    message = graft.error("run", unknown_ops)
    assert "Frobnicate" in message
    assert "Defenestrate" in message


@pytest.mark.parametrize(
    ("name", "array", "causes"),
    [
        ("lef", np.zeros((1, 3), np.float32), ['"lef"', 'did you mean "left"']),
        ("left", np.zeros((1, 3)), ['"left"', "float64", "float32"]),
        ("left", np.zeros((1, 4), np.float32), ['"left"', "[1,4]", "[batch,3]"]),
        ("left", np.zeros(3, np.float32), ['"left"', "[3]", "[batch,3]"]),
    ],
)
def test_wrong_input(graft, arithmetic, tmp_path, name, array, causes):
    np.save(tmp_path / "input.npy", array)
    message = graft.error("run", arithmetic, "--input", f"{name}={tmp_path}/input.npy")
    assert [cause for cause in causes if cause not in message] == []


def test_missing_input_file(graft, arithmetic):
    assert "absent.npy: No such file" in graft.error("run", arithmetic, "--input=left=absent.npy")


def test_shape_of_an_unknown_input(graft, arithmetic):
    assert 'did you mean "left"' in graft.error("run", arithmetic, "--shape", "lef=1x3")


def test_output_folder_that_is_a_file(graft, arithmetic):
    assert "cannot make the folder" in graft.error("run", arithmetic, "--output-dir", arithmetic)


@pytest.mark.parametrize(("command", "option"), [("view", "-o"), ("bench", "--trace")])
def test_a_report_does_not_overwrite_the_model(graft, arithmetic, command, option):
    before = arithmetic.read_bytes()
    assert "overwrite the model" in graft.error(command, arithmetic, option, arithmetic, status=2)
    assert arithmetic.read_bytes() == before


@each_command
def test_bad_pipeline(graft, command, arithmetic, misspelt_pipeline):
    message = graft.error(command, arithmetic, "--pipeline", misspelt_pipeline)
    assert "misspelt.json" in message
    assert 'did you mean "constant-fold"' in message


def test_unknown_pipeline(graft, arithmetic):
    assert '"reference"' in graft.error("run", arithmetic, "--pipeline", "referense")


def test_library_that_is_no_plugin(graft, arithmetic, tmp_path):
    (tmp_path / "generic.so").write_text("no library")
    assert f"{tmp_path}/generic.so" in graft.error("run", arithmetic, "--plugins", tmp_path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "command"),
        ("rnu m", 'no command "rnu"; did you mean "run"'),
        ("--json run m", "after the command"),
        ("run", "MODEL"),
        ("test", "DIR"),
        ("run m --fast", "--fast"),
        ("run m --inptu=x=a", 'no option "--inptu"; did you mean "--input"'),
        ("run m x.npy", '"x.npy" is one argument too many'),
        ("run m --input x=", "NAME=FILE"),
        ("run m --input x", "NAME=FILE"),
        ("run m --input x=a --input x=b", "twice"),
        ("run m --shape x=1,3", "NAME=1x3"),
        ("run m --shape x=1x-3", "NAME=1x3"),
        ("run m --threads -1", "--threads"),
        ("run m --timeout nan", "--timeout"),
        ("bench m --runs 0", "--runs"),
    ],
)
def test_wrong_usage(graft, arguments, cause):
    assert cause in graft.error(*arguments.split(), status=2)
