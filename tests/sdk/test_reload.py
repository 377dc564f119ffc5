"""`reload()` swaps the plugins and the pipeline of a session that is in use."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import graft


def load(workbench):
    return graft.InferenceSession(workbench.model, pipeline=workbench.pipeline)


def answer(session):
    """Floor(2.5 + ADDEND), unless the pass has replaced the Floor."""
    return session.run(None, {"x": np.float32([2.5])})[0].item()


def test_takes_the_new_pass_and_kernel(workbench):
    session = load(workbench)
    workbench.build(OP='"Ceil"', ADDEND=10)
    assert answer(session) == 2
    session.reload()
    assert answer(session) == 13


def test_takes_the_new_pipeline(workbench):
    session = load(workbench)
    workbench.write_pipeline(has_kernels=False)
    session.reload()
    assert answer(session) == 1


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,nodelete"]], ids=["ordinary", "never unloaded"])
def test_each_session_keeps_the_build_that_it_loaded(flags, workbench):
    sessions = []
    for addend in range(4):
        workbench.build(*flags, ADDEND=addend)
        assert answer(load(workbench)) == 2 + addend
        if addend % 2:
            sessions.append(load(workbench))
    assert [answer(session) for session in sessions] == [3, 5]


def test_a_run_in_flight_finishes_on_the_old_code(workbench):
    gate = workbench.folder / "gate"
    os.mkfifo(gate)
    workbench.build(IN_KERNEL=f'FILE* gate = fopen("{gate}", "r"); fgetc(gate); fclose(gate)')
    session = load(workbench)
    with ThreadPoolExecutor() as pool:
        in_flight = pool.submit(answer, session)
        with gate.open("w"):  # Opens once the kernel runs, and holds it until it closes.
            workbench.build(ADDEND=10)
            session.reload()
            assert answer(session) == 12
        assert in_flight.result() == 2


def with_zeros_from(start):
    return lambda bench: bench.built()[:start].ljust(len(bench.built()), b"\0")


BAD_LIBRARIES = {
    "empty": (lambda bench: b"", "cannot load"),
    "cut short": (lambda bench: bench.built()[:9000], "truncated"),
    "begun": (with_zeros_from(5000), "half-written"),
    "text": (lambda bench: b"no library" * 100, "invalid ELF header"),
    "other ABI": (lambda bench: bench.built(MAJOR=2), "built for plugin ABI 2.0"),
    "unlinked": (lambda bench: bench.built(IN_PASS="void gone(void); gone()"), "symbol: gone"),
    "failing": (
        lambda bench: bench.built(IN_PASS='host->set_error("no"); return GRAFT_FAILED'),
        'pass "acme": no',
    ),
}


@pytest.mark.parametrize(("contents", "message"), BAD_LIBRARIES.values(), ids=BAD_LIBRARIES)
def test_a_bad_library_leaves_the_last_good_one(contents, message, workbench):
    session = load(workbench)
    workbench.library.write_bytes(contents(workbench))
    with pytest.raises(graft.Error, match=message) as raised:
        session.reload()
    assert "/proc" not in str(raised.value)
    assert answer(session) == 2

    workbench.build(ADDEND=1)
    session.reload()
    assert answer(session) == 3


@pytest.mark.parametrize(
    ("file", "message"), [("pipeline", r"pipeline\.json"), ("model", "model.graft has changed")]
)
def test_a_damaged_file_leaves_the_session_as_it_was(file, message, workbench):
    session = load(workbench)
    getattr(workbench, file).write_text("{")
    with pytest.raises(graft.Error, match=message):
        session.reload()
    assert answer(session) == 2


def test_refuses_to_change_an_outputs_type(workbench):
    workbench.model.write_text("graph(%x: f32[n]) {\n %y = Floor(%x)\n return %y\n}")
    session = load(workbench)
    workbench.build(OP='"IsNaN"')
    with pytest.raises(graft.Error, match="bool"):
        session.reload()
    assert answer(session) == 2


def test_a_model_from_bytes(workbench):
    session = graft.InferenceSession(workbench.model.read_bytes(), pipeline=workbench.pipeline)
    workbench.build(ADDEND=1)
    session.reload()
    assert answer(session) == 3
    graft.InferenceSession(workbench.model.read_bytes()).reload()


def test_runs_that_feed_an_optional_input_are_swapped_too(workbench):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        g (float[1] x) => (float[1] y) <float[1] x = {-7}> { y = Sign(x) }""")
    session = graft.InferenceSession(model.SerializeToString(), pipeline=workbench.pipeline)
    assert answer(session) == 2.5
    workbench.build(ADDEND=1)
    session.reload()
    assert answer(session) == 3.5


def test_finds_dependencies_from_the_librarys_own_folder(workbench):
    vendor = workbench.folder.with_name("vendor")
    vendor.mkdir()
    command = ["cc", "-shared", "-fPIC", "-o", vendor / "libten.so", "-xc", "-"]
    subprocess.run(command, input=b"int ten = 10;", check=True)
    flags = [f"-L{vendor}", "-lten", "-Wl,-rpath,$ORIGIN/../vendor"]
    session = load(workbench)
    files = set(workbench.folder.iterdir())
    for factor in (1, 2):
        workbench.build(*flags, IN_KERNEL="extern int ten", ADDEND=f"{factor} * ten")
        session.reload()
        assert answer(session) == 2 + factor * 10
    assert set(workbench.folder.iterdir()) == files


def test_a_shipped_plugin_is_swapped_once_it_changes(workbench, installation, build_dir):
    shipped = installation.prefix / "lib/graft/plugins/acme.so"
    workbench.library.rename(shipped)
    newer = workbench.folder / "newer"
    newer.write_bytes(workbench.built(ADDEND=1))
    # As a wheel has it, the package finds the host in its own folder.
    shutil.copytree(build_dir / "python/graft", installation.prefix, dirs_exist_ok=True)
    script = f"""if True:
        import os, graft, numpy
        session = graft.InferenceSession("{workbench.model}", pipeline="{workbench.pipeline}")
        assert "memfd" not in open("/proc/self/maps").read()
        os.rename("{newer}", "{shipped}")
        session.reload()
        print(session.run(None, dict(x=numpy.float32([2.5])))[0].item())"""
    variables = {
        "PYTHONPATH": installation.prefix.parent,
        "LD_LIBRARY_PATH": installation.prefix / "lib",
    }
    assert subprocess.check_output([sys.executable, "-c", script], env=variables) == b"3.0\n"


def footprint():
    process = Path("/proc/self")
    resident = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    copies = (process / "maps").read_text().count("acme.so")
    return resident, copies, len(os.listdir(process / "fd"))


def test_a_thousand_swaps_under_load(workbench):
    # With few plugins, so that the time goes into swaps.
    workbench.pipeline.write_text("""{
        "plugin_paths": ["."], "frontends": ["text"], "ops": ["standard-ops"], "passes": ["acme"],
        "executors": ["acme.kernels", "generic"]}""")
    # A run that mixed the pass of one build with the kernel of the other would give 3 or 12.
    builds = {2: workbench.built(), 13: workbench.built(OP='"Ceil"', ADDEND=10)}
    session = load(workbench)
    is_over = threading.Event()

    def keep_running():
        answers = set()
        while not is_over.wait(1e-4):
            answers.add(answer(session))
        return answers

    def swap(times):
        for expected, build in [*builds.items()] * (times // 2):
            workbench.library.write_bytes(build)
            session.reload()
            assert answer(session) == expected

    files = set(workbench.folder.iterdir())
    with ThreadPoolExecutor() as pool:
        runners = [pool.submit(keep_running) for _ in range(3)]
        try:
            swap(100)
            before = footprint()
            swap(900)
        finally:
            is_over.set()
        assert set().union(*(runner.result() for runner in runners)) == set(builds)
    resident, copies, descriptors = footprint()
    assert resident - before[0] < 4 << 20
    assert 0 < copies <= before[1]
    assert descriptors <= before[2]
    assert set(workbench.folder.iterdir()) == files
    assert not list(Path(tempfile.gettempdir()).glob("*acme.so*"))
