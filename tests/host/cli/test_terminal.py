"""Progress, Ctrl-C, and what a model's names can do to a terminal."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import time

import numpy as np
import pytest

import graft as module

ERASE = "\r\x1b[K"
ENDLESS = """graph(%x: f32[2]) {
  %yes = const bool[] [1]
  %y = Loop(_, %yes, %x) {num_carried = 1} graph(%i, %go, %a) { %b = Neg(%a)  return %go, %b }
  return %y
}"""


class Terminal:
    """Runs `graft` with its output on a pseudo-terminal."""

    def __init__(self, *arguments, cwd=None):
        self.screen, device = pty.openpty()
        self.process = subprocess.Popen(
            ["env", "--default-signal", "TERM=xterm", "graft", *map(str, arguments)],
            stdout=device,
            stderr=device,
            cwd=cwd,
            start_new_session=True,
        )
        os.close(device)
        self.text = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.screen)

    def read(self, until=None):
        """Up to a match, or else to the end."""
        deadline = time.monotonic() + 120
        while not (until and re.search(until, self.text)):
            patience = max(deadline - time.monotonic(), 0)
            assert select.select([self.screen], [], [], patience)[0], self.text[-500:]
            try:
                self.text += os.read(self.screen, 4096).decode()
            except OSError:
                assert not until, self.text
                break
        return self.text


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("run model.graft --output-dir .", "running"),
        ("bench model.graft", "running"),
        ("test .", "case 1 of 1"),
        ("verify model.graft", "verifying"),
        ("opt model.graft -o out.onnx", "comparing with the original"),
        ("view model.graft -o out.html", "drawing"),
        ("plugins --check generic --graphs 100000", r"checking op \d+ of \d+"),
    ],
    ids=lambda text: text.split()[0],
)
def test_a_long_command_shows_progress_and_ctrl_c_leaves_nothing(arguments, status, tmp_path):
    (tmp_path / "model.graft").write_text(ENDLESS)
    (tmp_path / "test_data_set_0").mkdir()
    for name in ("input_0", "output_0"):
        np.save(tmp_path / "test_data_set_0" / name, np.float32([1, 2]))
    before = sorted(tmp_path.rglob("*"))

    with Terminal(*arguments.split(), cwd=tmp_path) as terminal:
        terminal.read(until=rf"\[\d+ s\] {status}")
        os.killpg(terminal.process.pid, signal.SIGINT)
        assert terminal.read().endswith(ERASE)
        assert terminal.process.wait() == -signal.SIGINT
    assert sorted(tmp_path.rglob("*")) == before


def test_the_status_line_makes_way_for_results(arithmetic):
    with Terminal("bench", arithmetic, "--seconds", 1) as terminal:
        text = terminal.read()
    *before, results = text.split(ERASE)
    assert results.startswith("load ") or not before
    assert not any("\n" in status for status in before[1:])


def test_there_is_no_progress_without_a_terminal(graft, save):
    process = graft("run", save(ENDLESS), "--timeout", 1, status=1)
    assert process.stderr.startswith('note: input "x" is a random float32[2]\nerror: ')


HOSTILE = "a\x1b]0;title\x07\r\x7f\x9b2Jé"
SHOWN = r"a\x1b]0;title\x07\x0d\x7f\xc2\x9b2Jé"
NAMED = (
    f'graph(%"{HOSTILE}": f32["{HOSTILE}"]) {{ %y = Neg(%"{HOSTILE}") return %y as "{HOSTILE}" }}'
)


@pytest.mark.parametrize("command", ["run", "inspect", "verify"])
@pytest.mark.parametrize(
    "model", [NAMED, NAMED.replace("Neg", f'"{HOSTILE}"')], ids=["ok", "error"]
)
def test_names_send_no_control_sequences(save, command, model):
    with Terminal(command, save(model)) as terminal:
        text = terminal.read().replace(ERASE, "").replace("\r\n", "")
    assert SHOWN in text
    assert text.isprintable()


def test_nor_do_they_in_a_traceback():
    with pytest.raises(module.Error, match=re.escape(SHOWN)):
        module.InferenceSession(NAMED.replace("Neg", f'"{HOSTILE}"').encode())


def test_escaped_names_read_back(graft, save):
    printed = graft("inspect", save(NAMED)).stdout
    text = graft("inspect", save(printed), "--json").stdout
    assert text.isascii()
    assert json.loads(text)["outputs"][0]["name"] == HOSTILE
