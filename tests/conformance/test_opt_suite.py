"""`graft opt` on ONNX's backend suite. Each check applies wherever the original passes it."""

import onnx
import pytest

import graft
from conformance.suite import CASES, assert_matches, data_sets, is_random, refusal_of, tolerances
from host.optimize.written import check, ops_of, run_in_onnxruntime


def outcome(action, *arguments):
    try:
        return [action(*arguments)]
    except Exception:  # noqa: BLE001 - ONNX and ONNX Runtime have no common class of errors.
        return []


def opsets_of(model):
    return {entry.domain.removeprefix("ai.onnx"): entry.version for entry in model.opset_import}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, tmp_path):
    source, target = case / "model.onnx", tmp_path / "model.onnx"
    report = graft.optimize(source, target, verify=False)

    before, after = onnx.load(source), onnx.load(target)
    weights = {tensor.name for tensor in before.graph.initializer if before.ir_version < 4}
    assert list(after.graph.input) == [x for x in before.graph.input if x.name not in weights]
    assert [y.name for y in after.graph.output] == [y.name for y in before.graph.output]
    assert report.after.nodes == ops_of(after.graph).total()
    if opsets_of(before).get("", 7) >= 7:
        assert opsets_of(after) == opsets_of(before)
        assert report.after.nodes <= ops_of(before.graph).total()
    if outcome(check, source):
        check(target)
    if is_random(case) or "training_dropout" in case.name:
        return

    for feeds, expected in data_sets(case):
        for original in outcome(run_in_onnxruntime, source, feeds):
            assert_matches(run_in_onnxruntime(target, feeds), original, **tolerances(case))
        if not refusal_of(case):
            session = graft.InferenceSession(target, pipeline="reference", threads=1)
            assert_matches(session.run(None, feeds), expected, **tolerances(case))
