"""The benchmark's single ops give the right answers. The large ones are shared among threads."""

import numpy as np
import pytest

import graft
from bench.check import check_outputs, expected_outputs
from bench.engines import load_graft
from bench.sections.ops import save_model
from bench.single_ops import all_cases
from plugins.frontends.onnx_models import load, parse


@pytest.mark.parametrize("case", list(all_cases()), ids=str)
def test_agrees_with_onnxruntime(case, tmp_path):
    path = tmp_path / "case.onnx"
    feeds = save_model(case, path)
    check_outputs(load_graft(path, threads=2)(feeds), *expected_outputs(path, [feeds]))


@pytest.mark.parametrize(
    ("op", "message"), [("Div", "divided by zero"), ("Gather", "outside an axis")]
)
def test_an_error_on_another_thread_reaches_the_caller(op, message):
    session = load(parse(f"g (int64[n] x, int64[n] z) => (y) {{ y = {op}(x, z) }}"), threads=2)
    z = np.ones(200_000, np.int64)
    z[-2:] = 0, 10**6
    with pytest.raises(graft.Error, match=message):
        session.run(None, {"x": z, "z": z})
