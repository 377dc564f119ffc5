"""A small model with one thing wrong runs, or gets an error that says where. It never crashes."""

import random
import re
import subprocess
from collections import Counter

import pytest

from properties.damage import damaged
from properties.damage_samples import sample
from properties.damage_worker import ENDLESS, Worker

DAMAGES = 12  # Of each sample.
DECLARATIONS = [list, lambda shape: f"[{','.join('?' * len(shape))}]", lambda _: ""]
SAYS_WHERE = re.compile(rf'(node|input|output) "|line \d+:|out of memory|{ENDLESS}')
# An error about these may name only the value, or the pass that met it.
LABELS = re.compile(r"channels-last|dnnl|opencl| as \[")


def trials(seed):
    """Each has a text, and feeds. Where shapes may vary, a sound run comes first."""
    rng = random.Random(seed)
    sound = sample(rng)
    for _ in range(DAMAGES):
        model = damaged(sound, rng)
        declare = rng.choice(DECLARATIONS)
        yield model.text(declare), [sound.feeds()] * (declare is not list) + [model.feeds()]


def fault_in(outcomes, text):
    for outcome in outcomes:
        if isinstance(outcome, int):
            return f"exit status {outcome}"
        if isinstance(outcome, str) and not SAYS_WHERE.search(outcome) and not LABELS.search(text):
            return outcome
    ran = all(isinstance(outcome, list) for outcome in outcomes)
    return f"the results differ: {outcomes}" if ran and outcomes[0] != outcomes[1] else None


@pytest.mark.parametrize(
    ("pipeline", "seeds"),
    [
        ("default", range(80)),
        pytest.param("default", range(80, 900), marks=pytest.mark.full),
        pytest.param("dnnl", range(900, 1100), marks=pytest.mark.full),
    ],
    ids=str,
)
def test_damage_is_refused_or_harmless(pipeline, seeds):
    if pipeline == "dnnl" and b"dnnl.blocked8" not in subprocess.check_output(["graft", "plugins"]):
        pytest.skip("Graft was built without oneDNN")
    faults, kinds = [], Counter()
    with Worker() as worker:
        for seed in seeds:
            for text, feeds in trials(seed):
                outcomes = [worker.outcome(text, feeds, name) for name in (pipeline, "reference")]
                kinds[type(outcomes[0])] += 1
                if fault := fault_in(outcomes, text):
                    faults.append(f"seed {seed}: {fault}\n" + re.sub("(?<=.{300}).*", "", text))
    assert not faults, "\n\n".join(faults[:10])
    assert min(kinds[list], kinds[str]) > kinds.total() / 4, "the damage is too mild or too crude"
