"""The command reads what NumPy writes, and NumPy reads what the command writes."""

import io

import ml_dtypes
import numpy as np
import pytest

CUBE = np.arange(24).reshape(2, 3, 4)
WORDS = np.array([["", "a"], ["größe", "日本語 🙂"]])


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


@pytest.fixture
def command(identity, tmp_path):
    def command(contents, dtype):
        (tmp_path / "x.npy").write_bytes(contents)
        model = identity(np.dtype(dtype))
        return "run", model, "--input", f"x={tmp_path}/x.npy", "--output-dir", tmp_path

    return command


@pytest.fixture
def round_trip(graft, command, tmp_path):
    def round_trip(array, dtype, version=None):
        graft(*command(npy(array, version), dtype))
        return np.load(tmp_path / "y.npy")

    return round_trip


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", ["?", "i1", "u2", "i4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"])
def test_element_types_and_byte_orders(round_trip, order, code):
    result = round_trip(CUBE.astype(order + code), code)
    np.testing.assert_array_equal(result, CUBE.astype(code), strict=True)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.int4])
def test_types_that_numpy_lacks_travel_as_bytes(round_trip, dtype):
    array = CUBE.astype(dtype)
    assert round_trip(array, dtype).tobytes() == array.tobytes()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_versions(round_trip, version):
    np.testing.assert_array_equal(round_trip(CUBE, CUBE.dtype, version), CUBE, strict=True)


@pytest.mark.parametrize(
    "array",
    [np.asfortranarray(CUBE), np.array(5), np.arange(3), np.zeros((2, 0), int)],
    ids=["fortran", "scalar", "vector", "empty"],
)
def test_shapes(round_trip, array):
    np.testing.assert_array_equal(round_trip(array, array.dtype), array, strict=True)


@pytest.mark.parametrize("array", [WORDS, WORDS.astype(">U9"), np.char.encode(WORDS)])
def test_strings(round_trip, array):
    np.testing.assert_array_equal(round_trip(array, object), WORDS)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "no .npy file"),
        (b"1,2,3\n", "no .npy file"),
        (npy(CUBE)[:7], "cut short"),
        (npy(CUBE)[:40], "cut short"),
        (npy(CUBE)[:-1], "cut short"),
        (npy(CUBE).replace(b"NUMPY\x01", b"NUMPY\x09"), "version 9"),
        (npy(CUBE).replace(b"(2, 3, 4)", b"(2,-3, 4)"), "shape"),
        (
            npy(CUBE).replace(b"(2, 3, 4), }" + b" " * 20, b"(99999999999999, 99999999999), }"),
            "size",
        ),
        (
            npy(CUBE).replace(b"(2, 3, 4), }" + b" " * 20, b"(0, 999999999999, 99999999999) }"),
            "too large",
        ),
        (npy(CUBE).replace(b"descr", b"other"), "descr"),
        (
            npy(CUBE.astype("f"))
            .replace(b"<f4", b"<U0")
            .replace(b"(2, 3, 4), }" + b" " * 8, b"(9999999999999,),  }"),
            '"<U0"',
        ),
        (npy(np.array([{}])), "pickled"),
        (npy(np.zeros(2, "i4,f4")), "records"),
        (npy(np.zeros(2, "datetime64[s]")), "element type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused(graft, command, contents, cause):
    message = graft.error(*command(contents, CUBE.dtype))
    assert "x.npy" in message
    assert cause in message
