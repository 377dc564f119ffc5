"""`graft test`: folders in ONNX's test-data layout."""

import shutil

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper

LEFT = np.float32([[1, 2, 3]])
RIGHT = np.float32([[10, 20, 30]])


def write_case(folder, model, *data_sets):
    """A data set is a list of inputs and a list of outputs, each a (name, array)."""
    folder.mkdir(parents=True)
    shutil.copy(model, folder / "model.onnx")
    for number, (inputs, outputs) in enumerate(data_sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for role, tensors in (("input", inputs), ("output", outputs)):
            for index, (name, array) in enumerate(tensors):
                tensor = numpy_helper.from_array(array, name)
                (data / f"{role}_{index}.pb").write_bytes(tensor.SerializeToString())
    return folder


def test_tensors_match_by_name_or_else_by_position(graft, arithmetic, tmp_path):
    inputs = [("", LEFT), ("", RIGHT)]
    by_name = [("product", LEFT * RIGHT), ("total", LEFT + RIGHT)]
    by_position = [("", LEFT + RIGHT), ("", LEFT * RIGHT)]
    case = write_case(tmp_path / "case", arithmetic, (inputs, by_name), (inputs, by_position))

    assert graft("test", case).stdout == f"ok   {case}\n1 passed, 0 failed\n"


def test_the_tenth_file_follows_the_ninth(graft, save, tmp_path):
    names = [f"%x{i}" for i in range(12)]
    arguments = ", ".join(f"{name}: i64[1]" for name in names)
    model = save(f"graph({arguments}) {{ %y = Concat({', '.join(names)}) {{axis = 0}} return %y }}")
    data_set = [("", np.array([i])) for i in range(12)], [("", np.arange(12))]

    assert graft.json("test", write_case(tmp_path / "case", model, data_set))["passed"] == 1


def test_a_failure_names_its_place_and_the_rest_still_run(graft, arithmetic, damaged, tmp_path):
    inputs = [("left", LEFT), ("right", RIGHT)]
    right = inputs, [("total", LEFT + RIGHT)]
    wrong = inputs, [("total", np.float32([[11, 23, 33]]))]
    suite = tmp_path / "suite"
    write_case(suite / "a", damaged, right)
    write_case(suite / "b", arithmetic, right, wrong)
    write_case(suite / "nested" / "c", arithmetic, right)

    lines = graft("test", suite, status=1).stdout.splitlines()

    assert lines[0].startswith(f"FAIL {suite / 'a'}: ")
    assert lines[1:] == [
        (
            f'FAIL {suite / "b"}: test_data_set_1: output "total" differs in 1 of 3 elements; '
            "at [0,1] it is 22, expected 23"
        ),
        f"ok   {suite / 'nested' / 'c'}",
        "1 passed, 2 failed",
    ]


@pytest.mark.parametrize(
    ("actual", "expected", "passes"),
    [
        (np.float32([1000.9]), np.float32([1000]), True),
        (np.float32([1001.1]), np.float32([1000]), False),
        (np.float32([1000, 0.009]), np.float32([1000, 0]), True),
        (np.float32([1000, 0.011]), np.float32([1000, 0]), False),
        (np.float32([np.nan, np.inf]), np.float32([np.nan, np.inf]), True),
        (np.float32([np.nan]), np.float32([1]), False),
        (np.float32([1]), np.float32([np.nan]), False),
        (np.float32([np.inf, 2]), np.float32([np.inf, 1]), False),
        (np.float32([-np.inf]), np.float32([np.inf]), False),
        (np.float16([2000]), np.float16([2001]), True),
        (np.float16([1]), np.float16([1.01]), False),
        (np.array([1], ml_dtypes.bfloat16), np.array([-1], ml_dtypes.bfloat16), False),
        (np.complex64([1 + 1j]), np.complex64([1 + 2j]), False),
        (np.int64([2**62]), np.int64([2**62 + 1]), False),
        (np.array(["a"], object), np.array(["a"], object), True),
        (np.array(["a"], object), np.array(["b"], object), False),
        (np.float32([1]), np.float32([[1]]), False),
        (np.float32([1]), np.float64([1]), False),
    ],
)
def test_tolerance(graft, identity, tmp_path, actual, expected, passes):
    data_set = [("x", actual)], [("y", expected)]
    case = write_case(tmp_path / "case", identity(actual.dtype), data_set)

    (result,) = graft.json("test", case, status=0 if passes else 1)["cases"]

    assert result["passed"] == passes
    assert passes or 'output "y"' in result["error"]


def test_nothing_to_run_is_a_failure(graft, tmp_path):
    assert "nothing to run" in graft.error("test", tmp_path)
    assert "absent" in graft.error("test", tmp_path / "absent")


@pytest.mark.parametrize("data_sets", [[], [([("left", LEFT), ("right", RIGHT)], [])]])
def test_nothing_to_compare_is_a_failure(graft, arithmetic, tmp_path, data_sets):
    case = write_case(tmp_path / "case", arithmetic, *data_sets)
    assert graft("test", case, status=1).stdout.endswith("0 passed, 1 failed\n")
