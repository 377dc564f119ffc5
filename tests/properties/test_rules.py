"""No rule of the simplifying passes changes an answer. GRAFT_SEEDS says how many graphs to try."""

import json
import os
import subprocess

import numpy as np
import pytest

import graft
from properties.near_patterns import PATTERNS, Sketch

SEEDS = int(os.environ.get("GRAFT_SEEDS", "150"))
PASSES = [
    "infer-shapes",
    "constant-fold",
    "fold-shapes",
    "inline-branches",
    "simplify",
    "fold-affine",
    "cse",
    "prune",
]


@pytest.fixture(scope="module")
def pipelines(tmp_path_factory):
    """The passes as `default` has them, and as `export` does."""
    path = tmp_path_factory.mktemp("rules") / "passes.json"
    path.write_text(json.dumps({"extends": "reference", "passes": ["cond", {"repeat": PASSES}]}))
    return [path, "export"]


def answers(text, sketch):
    """Inputs, each with the results of `reference`, where it has any."""
    found = []
    try:
        reference = graft.InferenceSession(text.encode(), pipeline="reference", threads=1)
    except graft.Error:
        return found
    for run in range(4):
        feeds = sketch.feeds(is_nominal=run == 0)
        try:
            results = reference.run(None, feeds)
        except graft.Error:
            continue
        # A larger float comes of dividing by nearly nothing, which magnifies any rounding.
        if all((np.abs(y) < 500).all() for y in results if y.dtype.kind == "f"):
            found.append((feeds, results))
    return found


def fired_rules(model, pipeline):
    command = ["graft", "inspect", model, "--pipeline", pipeline, "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return {rule for entry in report["passes"] for rule in entry["rewrites"]}


@pytest.mark.parametrize("name", PATTERNS)
def test_rules_keep_the_answers(name, pipelines, tmp_path):
    draw, unfired = PATTERNS[name]
    model = tmp_path / "model.graft"
    compared = 0
    for seed in range(SEEDS):
        sketch = Sketch(f"{name} {seed}")
        text = sketch.text(draw(sketch))
        if not (cases := answers(text, sketch)):
            continue
        compared += 1
        model.write_text(text)
        for pipeline in pipelines:
            session = graft.InferenceSession(model, pipeline=pipeline, threads=1)
            for feeds, expected in cases:
                for ours, theirs in zip(session.run(None, feeds), expected, strict=True):
                    where = f"{pipeline}, {[x.shape for x in feeds.values()]}:\n{text}"
                    is_rounded = theirs.dtype == np.float32
                    limit = 1e-4 * np.abs(theirs).max(initial=1) if is_rounded else 0
                    np.testing.assert_allclose(ours, theirs, 0, limit, err_msg=where, strict=True)
            if unfired:
                unfired = unfired - fired_rules(model, pipeline)
    assert compared > SEEDS / 4
    assert not unfired
