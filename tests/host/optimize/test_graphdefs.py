"""GraphDefs become ONNX that ONNX Runtime runs."""

import onnx
import pytest

import graft
from bench.feeds import from_data_set
from host.optimize.written import check, ops_of, run_in_onnxruntime
from models.test_cases import CASES
from plugins.frontends.onnx_models import assert_close


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_known_answers(case, tmp_path):
    (source,), target = case.glob("model.*"), tmp_path / "model.onnx"
    names = (
        list(from_data_set(case / "test_data_set_0", "output")) if source.suffix == ".pb" else []
    )
    inputs = from_data_set(case / "test_data_set_0", "input")
    assert graft.optimize(source, target, outputs=names, inputs=inputs).compared_runs == 1

    graph = onnx.load(target).graph
    # ONNX has no way to declare an input or an output of unknown rank.
    if all(value.type.tensor_type.HasField("shape") for value in [*graph.input, *graph.output]):
        check(target)
    for data_set in sorted(case.glob("test_data_set_*")):
        inputs, expected = (
            from_data_set(data_set, "input"),
            from_data_set(data_set, "output").values(),
        )
        feeds = {value.name: inputs[value.name] for value in graph.input}
        assert_close(run_in_onnxruntime(target, feeds), expected, atol=1e-5)


def test_an_image_is_transposed_only_at_the_ends(tmp_path):
    source, target = tmp_path / "model.graft", tmp_path / "model.onnx"
    conv = '{data_format = "NHWC", filter_format = "HWCN", auto_pad = "SAME_UPPER"}'
    source.write_text(f"""graph(%x: f32[n,8,8,3]) {{
      %w = const f32[3,3,3,3] random
      %v = const f32[1,1,3,3] random
      %b = const f32[3] random
      %c = Conv(%x, %w) {conv}
      %d = BiasAdd(%c, %b) {{data_format = "NHWC"}}
      %s = Sigmoid(%d)
      %m = Mul(%d, %s)
      %e = Conv(%m, %v) {conv}
      %y = Add(%e, %m)
      return %y
    }}""")
    assert graft.optimize(source, target).compared_runs == 2
    check(target)
    ops = ops_of(onnx.load(target).graph)
    assert ops == {"Transpose": 2, "Conv": 2, "Sigmoid": 1, "Mul": 1, "Add": 1}


def test_an_op_that_onnx_lacks_is_refused_by_name(tmp_path):
    source = tmp_path / "model.graft"
    source.write_text("graph(%x: str[2]) { %length = StringLength(%x) return %length }")
    with pytest.raises(graft.Error, match=r'"length" \(StringLength\) cannot be written'):
        graft.optimize(source, tmp_path / "model.onnx")
    assert list(tmp_path.iterdir()) == [source]
