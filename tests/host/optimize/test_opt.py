"""What `graft opt` keeps, what it changes, and how it writes."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import graft
from host.optimize.written import check, ops_of, run_in_onnxruntime
from plugins.frontends.onnx_models import assert_close, parse, random

SCALED = """g (float[batch,3] x) => (float[batch,3] y) <float two = {2}> {
    four = Mul(two, two)
    same = Identity(x)
    y = Mul(same, four)
}"""


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.onnx"


@pytest.fixture
def target(tmp_path):
    return tmp_path / "out.onnx"


@pytest.fixture
def optimized(source, target):
    """Optimises a model. With feeds, both files must give the same in ONNX Runtime."""

    def optimize(model, feeds=None, **options):
        onnx.save(model, source)
        graft.optimize(source, target, **options)
        if feeds is not None:
            check(target)
            assert_close(run_in_onnxruntime(target, feeds), run_in_onnxruntime(source, feeds))
        return onnx.load(target)

    return optimize


def with_weights(model, **arrays):
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in arrays.items())
    return model


def opt(*arguments, status=0):
    command = ["graft", "opt", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert process.returncode == status, process.stderr
    return process


def test_the_command_prints_a_table(source, target):
    onnx.save(parse(SCALED), source)
    rows = [line.split() for line in opt(source, "-o", target).stdout.splitlines()]
    assert rows[:4] == [
        ["op", "before", "after"],
        ["Identity", "1", "0"],
        ["Mul", "2", "1"],
        ["all", "nodes", "3", "1"],
    ]
    assert rows[4] == ["size", str(source.stat().st_size), "B", str(target.stat().st_size), "B"]
    assert " ".join(rows[6]) == "agrees with the original in 2 runs"

    report = json.loads(opt(source, "-o", target, "--no-verify", "--json").stdout)
    assert report["after"] == {"ops": {"Mul": 1}, "bytes": target.stat().st_size}
    assert (report["compared_runs"], report["written"]) == (0, [str(target)])
    assert "-o is required" in opt(source, status=2).stderr


def test_the_signature_and_the_metadata_stay(optimized):
    model = parse("""g (float[batch,?] x, int64[2] unused, float[1] bias = {1})
                     => (float[rows,?] y, float[rows,?] again, float[batch,?] x, float[] one) {
        y = Add(x, bias)
        again = Identity(y)
        one = Constant<value = float {1}>()
    }""")
    model.graph.output[3].type.tensor_type.shape.SetInParent()
    model.producer_name, model.doc_string, model.model_version = "maker", "about", 7
    model.graph.doc_string = model.graph.input[0].doc_string = "more"
    helper.set_model_props(model, {"labels": "a,b"})
    feeds = {"x": random(2, 3), "unused": np.zeros(2, np.int64)}

    for given in (feeds, feeds | {"bias": random(1)}):
        result = optimized(model, given)
    assert result.graph.initializer[0] == numpy_helper.from_array(np.ones(1, np.float32), "bias")
    for either in (model, result):
        del either.graph.node[:], either.graph.initializer[:]
    assert result == model


@pytest.mark.parametrize(
    ("opset", "nodes"),
    [
        (7, "y = Upsample<scales = [1.0, 1.0, 2.0, 2.0]>(x)"),
        (7, "a = Slice<starts = [1], ends = [3], axes = [2]>(x) y = Unsqueeze<axes = [0]>(a)"),
        (9, "a = Clip<min = 0.0>(x) y = Pad<pads = [0,0,1,0,0,0,0,1], value = 2.0>(a)"),
        (10, "s = Constant<value = float[4] {1, 1, 0.5, 2}>() y = Resize(x, s)"),
        (11, "a = Softmax(x) b = LogSoftmax<axis = 3>(a) y = ReduceSum<axes = [1]>(b)"),
        (12, "a, b = Split<axis = 2, split = [1, 3]>(x) y = Concat<axis = 2>(b, a)"),
        (17, "a, b = Split<axis = 2>(x) c = Sub(a, b) y = ReduceMax<axes = [1]>(c)"),
    ],
)
def test_old_ops_come_back_as_they_were(optimized, opset, nodes):
    rank = 5 if "Unsqueeze" in nodes else 4
    model = parse(f"g (float[n,2,4,4] x) => (float[{','.join('?' * rank)}] y) {{ {nodes} }}", opset)
    result = optimized(model, {"x": random(3, 2, 4, 4)})
    assert result.opset_import == model.opset_import
    assert ops_of(result.graph) == ops_of(model.graph)


@pytest.mark.parametrize(
    ("opset", "ops"), [(13, {"HardSigmoid": 1, "Mul": 1}), (14, {"HardSwish": 1})]
)
def test_a_fusion_needs_its_opset(optimized, opset, ops):
    text = """g (float[5] x) => (float[5] y)
              <float zero = {0}, float three = {3}, float six = {6}> {
        a = Add(x, three)  b = Clip(a, zero, six)  c = Mul(x, b)  y = Div(c, six)
    }"""
    assert ops_of(optimized(parse(text, opset), {"x": random(5) * 5}).graph) == ops


def test_an_unknown_op_keeps_everything(optimized, source, target):
    model = parse("""g (float[3] x) => (float[3] y) {
        same = Identity(x)
        a, "", b = acme.Mystery<
            count = 3, words = ["p", "q"], table = int8[2] {1, 2},
            body = step (float[3] v) => (float[3] w) { w = Add(v, same) }
        >(same, "", x)
        c = Identity(a)
        y = Add(c, b)
    }""")
    model.opset_import.append(helper.make_opsetid("acme", 4))
    model.graph.value_info.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [3]) for name in "ab"
    )
    extra = {"kind": model.graph.input[0].type, "tables": [numpy_helper.from_array(random(2))]}
    model.graph.node[1].attribute.extend(helper.make_attribute(*item) for item in extra.items())

    result = optimized(model)
    check(target)
    mystery, _ = result.graph.node
    assert (mystery.domain, mystery.input, mystery.output) == (
        "acme",
        ["x", "", "x"],
        ["a", "", "b"],
    )
    before, after = ({a.name: a for a in node.attribute} for node in (model.graph.node[1], mystery))
    assert after.pop("body").g.node[0].input == ["v", "x"]
    del before["body"]
    assert after == before
    assert result.opset_import == sorted(model.opset_import, key=lambda entry: entry.domain)
    assert result.graph.value_info == model.graph.value_info
    assert "Graft cannot run the original" in graft.optimize(source, target).why_not_compared


def test_shapes_fold_within_subgraphs(optimized):
    text = """g (float[n,6] x, int64 trips) => (float[?,n,2,3] ys) {
        ys = Loop(trips, "") <body = step (int64 i, bool go) => (bool on, float[n,2,3] y) {
            on = Identity(go)
            rows = Shape<end = 1>(x)
            rest = Constant<value = int64[2] {2, 3}>()
            shape = Concat<axis = 0>(rows, rest)
            y = Reshape(x, shape)
        }>
    }"""
    result = optimized(parse(text), {"x": random(4, 6), "trips": np.array(2)})
    assert ops_of(result.graph) == {"Loop": 1, "Reshape": 1}


def test_a_shape_pins_its_names_everywhere(optimized, source, target):
    text = """g (float[n,3] x, float[n,m] z) => (int64[2] shape, float[n,m] y) {
        shape = Shape(x)
        y = Neg(z)
    }"""
    feeds = {"x": random(4, 3), "z": random(4, 2)}
    graph = optimized(parse(text), feeds, shapes={"x": [4, 3]}).graph
    assert ops_of(graph) == {"Neg": 1}
    for value in (graph.input[1], graph.output[1]):
        assert [d.dim_param or d.dim_value for d in value.type.tensor_type.shape.dim] == [4, "m"]
    for shapes, message in [
        (["x=4x5"], "cannot have shape [4,5]"),
        (["x=4x3", "z=5x1"], "cannot be both 4 and 5"),
        (["xx=4x3"], 'did you mean "x"'),
    ]:
        assert (
            message
            in opt(source, "-o", target, *(f"--shape={shape}" for shape in shapes), status=1).stderr
        )


@pytest.mark.parametrize(
    "nodes",
    [
        "big = Expand(one, shape)",
        "big = Tile(one, shape)",
        "big = ConstantOfShape<value = float[1] {3}>(shape)",
        "big = Cast<to = 1>(halves)",
        "big = DequantizeLinear(bytes, one)",
        "a = Transpose(shared) b = Add(x, shared) big = Add(a, b)",
    ],
)
def test_folding_never_inflates_a_file(optimized, source, target, nodes):
    model = parse(f"g (float[1] x) => (float[99,99] y) {{ {nodes} y = Mul(x, big) }}")
    weights = {
        "one": np.ones((1, 1) if "Tile" in nodes else (), np.float32),
        "shape": np.array([99, 99]),
        "halves": random(99, 99, dtype=np.float16),
        "bytes": np.ones((99, 99), np.int8),
        "shared": random(99, 99),
    }
    with_weights(model, **{name: x for name, x in weights.items() if name in nodes})
    assert ops_of(optimized(model, {"x": random(1)}).graph) == ops_of(model.graph)
    assert target.stat().st_size < source.stat().st_size + 200


def test_small_quantised_weights_stay_quantised(optimized):
    text = """g (float[2] x) => (float[2] y) <float[2] w = {0.5, -1}, float scale = {0.1}> {
        q = QuantizeLinear(w, scale)  d = DequantizeLinear(q, scale)  y = Mul(x, d)
    }"""
    assert len(optimized(parse(text), {"x": random(2)}).graph.node) == 3


def save_with_external_data(path, location):
    model = parse("g (float[2,40] x) => (float[2,40] y) { t = Transpose(w) y = MatMul(x, t) }")
    with_weights(model, w=random(40, 40))
    onnx.save(model, path, save_as_external_data=True, location=location)


@pytest.mark.parametrize("location", ["in.onnx.data", "out.onnx.data", "weights"])
@pytest.mark.parametrize("in_place", [False, True])
def test_external_data_is_never_overwritten(source, target, location, in_place):
    save_with_external_data(source, location)
    feeds = {"x": random(2, 40)}
    expected, weights = run_in_onnxruntime(source, feeds), source.with_name(location).read_bytes()

    report = graft.optimize(source, source if in_place else target)
    model, data = report.written
    check(model)
    assert report.after.bytes == model.stat().st_size + data.stat().st_size
    assert source.with_name(location).read_bytes() == weights
    for path in (source, model):
        assert_close(run_in_onnxruntime(path, feeds), expected)


def contents_of(folder):
    return {file: file.read_bytes() for file in folder.iterdir()}


def test_in_place_it_replaces_only_the_model_and_keeps_it_private(source):
    save_with_external_data(source, "in.onnx.data")
    source.with_name("in-1.onnx.data").write_text("another model's")
    source.chmod(0o600)
    for _ in range(2):
        others = contents_of(source.parent)
        del others[source]
        written = graft.optimize(source, source).written
        assert others.items() < contents_of(source.parent).items()
        assert [file.stat().st_mode & 0o777 for file in written] == [0o600, 0o600]


def test_a_write_that_fails_midway_changes_nothing(source):
    save_with_external_data(source, "in.onnx.data")
    before = contents_of(source.parent)
    command = ["prlimit", "--fsize=999", "graft", "opt", source, "-o", source]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "File too large" in process.stderr
    assert contents_of(source.parent) == before


def test_the_result_cannot_replace_the_weights(source):
    save_with_external_data(source, "weights")
    with pytest.raises(graft.Error, match="holds the model's weights"):
        graft.optimize(source, source.with_name("weights"))


@pytest.mark.full
def test_a_large_result_gets_external_data(tmp_path, target):
    source = tmp_path / "large.onnx"
    model = parse("g (int64[1] i) => (uint8[1] y) { y = Gather(table, i) }")
    pieces = [f"piece{i}" for i in range(3)]
    for i, name in enumerate(pieces):
        values = helper.make_tensor(name, TensorProto.UINT8, [1], [i + 1])
        index = helper.make_tensor("", TensorProto.INT64, [1], [5])
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, index, [3 << 28]))
    del model.graph.node[:]
    model.graph.node.extend(
        helper.make_node("Gather", [name, "i"], [name + "_i"]) for name in pieces
    )
    model.graph.node.append(helper.make_node("Max", [name + "_i" for name in pieces], ["y"]))
    onnx.save(model, source)

    _, data = graft.optimize(source, target, verify=False).written
    assert data.stat().st_size == 9 << 28
    assert run_in_onnxruntime(target, {"i": np.array([5])})[0] == 3
    data.unlink()


def test_a_wrong_result_is_not_written(source, target, tmp_path):
    # The folded shifts cancel, where the original rounds the product away between them.
    text = """g (float[1,1] x) => (float[1,1] y) <float[1,1] w = {100}, float big = {1e30}> {
        product = Gemm(x, w)  raised = Add(product, big)  y = Sub(raised, big)
    }"""
    onnx.save(parse(text), source)
    target.write_text("older")
    error = opt(source, "-o", target, status=1).stderr
    assert 'nothing was written: the optimised model\'s output "y" differs' in error
    assert target.read_text() == "older"
    assert sorted(tmp_path.iterdir()) == [source, target]


def test_integers_are_narrowed_to_fit_a_table(source, target):
    text = "g (int64[9] i) => (float[9] y) <float[2] table = {3, 4}> { y = Gather(table, i) }"
    onnx.save(parse(text), source)
    assert graft.optimize(source, target).compared_runs == 1


def test_it_says_why_it_did_not_compare(source, target):
    text = "g (float[1,1,13] x, int64[2] shape) => (float[?,?] y) { y = Reshape(x, shape) }"
    onnx.save(parse(text), source)
    assert "did not compare it with the original: " in opt(source, "-o", target).stdout
    assert graft.optimize(source, target, inputs={"shape": [1, 13]}).compared_runs == 1
    with pytest.raises(graft.Error, match='did you mean "shape"'):
        graft.optimize(source, target, inputs={"shap": [2, 2]})
    with pytest.raises(graft.Error, match='"shape" is float64; the model wants int64'):
        graft.optimize(source, target, inputs={"shape": [1.0, 13.0]})

    onnx.save(parse("g (float[9] x) => (float[9] y) { y = RandomUniformLike(x) }"), source)
    assert graft.optimize(source, target).why_not_compared == "the model's results are random"


def test_bad_targets_and_pipelines_are_errors(source, target, tmp_path):
    onnx.save(parse(SCALED), source)
    assert "is a folder" in opt(source, "-o", tmp_path, status=1).stderr
    assert "No such file" in opt(source, "-o", tmp_path / "none" / "m.onnx", status=1).stderr
    assert '"export"' in opt(source, "-o", target, "--pipeline", "reference", status=1).stderr
    assert list(tmp_path.iterdir()) == [source]


def test_a_link_to_a_stream_is_not_replaced(source, target, tmp_path):
    onnx.save(parse(SCALED), source)
    with (tmp_path / "redirected").open("w") as stream:
        target.symlink_to(f"/proc/self/fd/{stream.fileno()}")
        with pytest.raises(graft.Error, match="is not a file"):
            graft.optimize(source, target)
    assert target.is_symlink()


def test_optimize_takes_arguments_as_a_session_does(source, target, tmp_path):
    onnx.save(parse(SCALED), source)
    graft.optimize(source, target, outputs="same", plugins=str(tmp_path))
    assert [output.name for output in onnx.load(target).graph.output] == ["same"]
    with pytest.raises(graft.Error, match="a number for each dimension"):
        graft.optimize(source, target, shapes={"x": [None, 3]})


def test_a_reshape_still_takes_an_empty_batch(optimized):
    """ONNX Runtime cannot infer the -1 of a target [0,-1] where the 0 copies a size of 0."""
    model = parse("""g (float[batch,n,4] x) => (float[batch,m] y) <int64[1] four = {4}> {
        rows = Shape<end = 1>(x)
        length = Shape<start = 1, end = 2>(x)
        columns = Mul(length, four)
        target = Concat<axis = 0>(rows, columns)
        y = Reshape<allowzero = 1>(x, target)
    }""")
    written = optimized(model, {"x": random(0, 3, 4)})
    assert ops_of(written.graph)["Concat"] == 1
