"""An .npz file gives inputs by name."""

import numpy as np
import pytest

LEFT, RIGHT = np.arange(12, dtype=np.float32).reshape(2, 2, 3)


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "batch=2.npz"


@pytest.fixture
def total(graft, arithmetic, tmp_path):
    def total(*inputs):
        options = [f"--input={argument}" for argument in inputs]
        assert graft("run", arithmetic, *options, "--output-dir", tmp_path).stderr == ""
        return np.load(tmp_path / "total.npy")

    return total


@pytest.mark.parametrize("save_all", [np.savez, np.savez_compressed])
def test_any_order_of_axes_and_bytes(total, archive, save_all):
    save_all(archive, right=np.asfortranarray(RIGHT).astype(">f4"), left=LEFT)
    np.testing.assert_array_equal(total(archive), LEFT + RIGHT)


def test_a_name_picks_its_array_or_the_only_one(total, archive, tmp_path):
    np.savez(archive, labels=np.arange(3), left=LEFT)
    np.savez(tmp_path / "one.npz", RIGHT)
    np.testing.assert_array_equal(
        total(f"left={archive}", f"right={tmp_path}/one.npz"), LEFT + RIGHT
    )


@pytest.mark.parametrize("command", ["opt", "verify"])
def test_other_commands_take_it(graft, arithmetic, archive, command, tmp_path):
    np.savez(archive, left=LEFT, right=RIGHT)
    output = ["-o", tmp_path / "out.onnx"] if command == "opt" else []
    assert " in 1 run\n" in graft(command, arithmetic, "--input", archive, *output).stdout


def test_a_misspelt_name_is_not_passed_over(graft, arithmetic, archive):
    np.savez(archive, left=LEFT, rigth=RIGHT)
    assert 'did you mean "right"' in graft.error("run", arithmetic, "--input", archive)
    assert 'no array "right"' in graft.error("run", arithmetic, "--input", f"right={archive}")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: whole[:-30], "cut short"),
        (lambda whole: whole[:-52] + b"\xff" * 4 + whole[-48:], "2 GiB or more; save"),
        (lambda whole: b"", "no .npz file"),
        (lambda whole: whole.replace(LEFT.tobytes(), RIGHT.tobytes()), "damaged"),
        (lambda whole: whole.replace(b"left.npy", b"left.txt"), '"left.txt"'),
    ],
)
def test_a_bad_file_is_refused(graft, arithmetic, archive, damage, cause):
    np.savez(archive, left=LEFT)
    archive.write_bytes(damage(archive.read_bytes()))
    message = graft.error("run", arithmetic, "--input", archive)
    assert archive.name in message
    assert cause in message
