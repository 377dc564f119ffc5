"""A small file cannot take the stack, the memory or the time that it likes."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from plugins.frontends import graphdefs as tf
from plugins.frontends.onnx_models import model_of, parse

IS_SANITIZED = (Path(os.environ["GRAFT_BUILD_DIR"]) / "sanitizer.so").exists()
# Processor time, unlike the clock's, does not depend on what else the machine does.
CAPS = ["--cpu=300"] if IS_SANITIZED else ["--cpu=20", f"--data={3 << 30}", f"--stack={512 << 10}"]
DEEPEST = 64
TERABYTE = 1 << 38  # In floats.


@pytest.fixture
def capped(save, tmp_path):
    """Runs a command on a model, and returns all that it prints."""

    def capped(model, *arguments, command="run", status=0, memory_mb=None):
        path = tmp_path / "model.pb" if isinstance(model, bytes) else save(model)
        if isinstance(model, bytes):
            path.write_bytes(model)
        limit = {"GRAFT_MEMORY_LIMIT_MB": str(memory_mb)} if memory_mb else {}
        process = subprocess.run(
            ["prlimit", *CAPS, "graft", command, path, "--threads=1", *map(str, arguments)],
            env=os.environ | limit,
            capture_output=True,
            text=True,
            check=False,
        )
        assert process.returncode == status, process.stderr[-2000:]
        return process.stdout + process.stderr

    return capped


def nested(depth, wrap, innermost="%y = Neg(%x)"):
    """`wrap` has BODY in place of the statements that make %y from %x and %p."""
    body = innermost
    for _ in range(depth):
        body = wrap.replace("BODY", body)
    return f"graph(%x: f32[1], %p: bool[]) {{ {body} return %y }}"


BRANCH = "%y = If(%p, %x, %p) graph(%x, %p) { BODY return %y } graph(%x, %p) { return %x }"
LOOP = """%once = const i64[] [1]
    %y = Loop(%once, _, %x, %p) {num_carried = 1} graph(%i, %go, %x, %p) { BODY return %go, %y }"""
# Its value starts with one shape and goes on with another, so its body is inferred twice.
WIDENING_LOOP = """%once = const i64[] [1]  %first = const f32[1] [1]
    %y = Loop(%once, _, %first) {num_carried = 1} graph(%i, %go, %x) {
      BODY  %longer = Concat(%x, %y) {axis = 0}  return %go, %longer }"""


def onnx_branches(depth):
    """As bytes, since protobuf's own parser stops at half this depth."""

    def graph_with(node, output):
        return tf.field(1, node) + tf.field(12, tf.field(1, output))

    def branch(name, graph):
        return tf.field(5, tf.field(1, name) + tf.field(6, graph) + tf.field(20, 5))

    node = leaf = helper.make_node("Neg", ["x"], ["y"]).SerializeToString()
    for _ in range(depth):
        node = (
            helper.make_node("If", ["p"], ["y"]).SerializeToString()
            + branch("then_branch", graph_with(node, "y"))
            + branch("else_branch", graph_with(leaf, "y"))
        )
    model = model_of([], {"x": np.float32([1]), "p": np.array(True)}, ["y"])
    graph = model.graph.SerializeToString() + tf.field(1, node)
    model.ClearField("graph")
    return model.SerializeToString() + tf.field(7, graph)


def onnx_functions(depth, calls="y = local.NEXT(x)", leaf="y = Neg(x)"):
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    bodies = [calls.replace("NEXT", f"F{i + 1}") for i in range(depth - 1)] + [leaf]
    functions = "".join(f"{header} F{i} (x) => (y) {{ {body} }}" for i, body in enumerate(bodies))
    return parse("g (float[1] x) => (float[] y) { y = local.F0(x) }" + functions)


def tensorflow_functions(depth, calls=1):
    functions = [tf.function(f"f{depth}", "n:y:0", tf.node("n", "Neg", "a"))]
    for i in range(1, depth):
        sources = ["a", *(f"c{k}:out:0" for k in range(calls))]
        nodes = [tf.node(f"c{k}", f"f{i + 1}", sources[k]) for k in range(calls)]
        functions.append(tf.function(f"f{i}", sources[-1], *nodes))
    return tf.graph(tf.placeholder("x", shape=(1,)), tf.node("y", "f1", "x"), functions=functions)


def tensorflow_frames(depth):
    """Loops within loops, none of which makes a trip."""
    nodes = [tf.placeholder("body0", shape=())]
    for i in range(1, depth + 1):
        nodes += [
            tf.node(f"enter{i}", "Enter", f"body{i - 1}", frame_name=f"frame{i}"),
            tf.node(f"merge{i}", "Merge", f"enter{i}", f"next{i}"),
            tf.node(f"less{i}", "Less", f"merge{i}", f"merge{i}"),
            tf.node(f"cond{i}", "LoopCond", f"less{i}"),
            tf.node(f"switch{i}", "Switch", f"merge{i}", f"cond{i}"),
            tf.node(f"body{i}", "Identity", f"switch{i}:1"),
            tf.node(f"next{i}", "NextIteration", f"exit{i + 1}" if i < depth else f"body{i}"),
            tf.node(f"exit{i}", "Exit", f"switch{i}"),
        ]
    return tf.graph(*nodes)


NESTS = {
    "branches": lambda depth: nested(depth, BRANCH),
    "loops": lambda depth: nested(depth, LOOP),
    "onnx branches": onnx_branches,
    "onnx functions": onnx_functions,
    "tensorflow functions": tensorflow_functions,
    "tensorflow frames": tensorflow_frames,
}


@pytest.mark.parametrize("kind", NESTS)
def test_nesting_runs_up_to_the_limit_and_is_refused_beyond(capped, kind):
    assert "float32[" in capped(NESTS[kind](DEEPEST))
    for depth in (DEEPEST + 1, 500):
        assert re.search(f"nests? more than {DEEPEST} deep", capped(NESTS[kind](depth), status=1))


@pytest.mark.parametrize("command", ["inspect", "verify", "view", "opt"])
def test_the_tools_take_the_deepest_nesting(capped, command, tmp_path):
    output = ["-o", tmp_path / "written"] if command in ("view", "opt") else []
    capped(onnx_branches(DEEPEST), *output, command=command)


@pytest.mark.parametrize(
    ("of", "message"),
    [
        ("seq<" * 9999 + "f32" + ">" * 9999, "nests too deeply"),
        ("f32[" + "min(a," * 9999 + "b" + ")" * 9999 + "]", "nests more than"),
        ("f32[" + "1," * 13 + "]", "rank is above the limit of 12"),
    ],
    ids=["containers", "sizes", "rank"],
)
def test_a_type_nests_only_so_deep(capped, of, message):
    assert message in capped(f"graph(%x: {of}) {{ return %x }}", status=1)


def test_a_pipeline_nests_only_so_deep(capped, tmp_path):
    (tmp_path / "deep.json").write_text('{"passes": ' + '[{"repeat": ' * 99999)
    message = capped(nested(0, ""), "--pipeline", tmp_path / "deep.json", status=1)
    assert "nested more than 24" in message


def test_nested_loops_do_not_multiply_inference_without_end(capped):
    assert "float32[9]" in capped(nested(8, WIDENING_LOOP))
    message = capped(nested(40, WIDENING_LOOP), status=1)
    assert 'node "y" (Loop): its loops nest too deeply' in message


def chain(length, link, of="f32[2,2]", start="", end="%y = Identity(%in)"):
    """Each link makes %out from %in. Its other values have # in their names."""
    links = [link.replace("%in", f"%v{i}").replace("%out", f"%v{i + 1}") for i in range(length)]
    body = "\n".join(text.replace("#", str(i)) for i, text in enumerate(links))
    head = f"graph(%v0: {of}, %x: f32[2,2], %p: bool[])" if of else "graph()"
    return f"{head} {{ {start}\n{body}\n{end.replace('%in', f'%v{length}')} return %y }}"


CHAINS = {
    "unary": {"link": "%out = Tanh(%in)"},
    "affine": {
        "link": "%m# = Mul(%in, %k)  %out = Add(%m#, %k)",
        "start": "%k = const f32[] [0.5]",
    },
    "transposes": {"link": "%out = Transpose(%in)"},
    "logic": {
        "link": "%n# = Not(%in)  %out = And(%n#, %p)",
        "of": "bool[]",
        "end": "%y = If(%in, %x) graph(%a) { %b = Neg(%a) return %b } graph(%a) { return %a }",
    },
    "switches": {"link": "%f#, %t# = Switch(%in, %p)  %n# = Neg(%t#)  %out, %i# = Merge(%f#, %n#)"},
}


@pytest.mark.parametrize("kind", CHAINS)
def test_a_long_chain_needs_no_deep_stack(capped, kind):
    assert "float32[2,2]" in capped(chain(10000, **CHAINS[kind]))


def test_a_long_chain_of_conditions_takes_little_memory(capped):
    nodes = [tf.placeholder("s0", shape=(1,))]
    for i in range(8000):
        nodes += [
            tf.placeholder(f"p{i}", np.bool_, shape=()),
            tf.node(f"s{i + 1}", "Switch", f"s{i}", f"p{i}"),
        ]
    model = tf.graph(*nodes, tf.node("y", "Neg", "s8000"))
    assert "= Neg(" in capped(model, command="inspect")


def test_symbolic_sizes_stay_short(capped):
    """Each link squares the size and adds to it."""
    link = """%row# = Unsqueeze(%in, %first)  %column# = Transpose(%row#)
        %square# = Add(%row#, %column#)  %flat# = Reshape(%square#, %all)
        %out = Concat(%flat#, %in, %v0) {axis = 0}"""
    start = "%first = const i64[1] [0]  %all = const i64[1] [-1]"
    text = capped(chain(300, link, "f32[n]", start), command="inspect")
    assert "f32[n*n+2*n]" in text
    assert max(map(len, re.findall(r"f32\[.*?\]", text))) < 400


@pytest.mark.parametrize(
    "model",
    [
        onnx_functions(40, "t = local.NEXT(x)  y = local.NEXT(t)"),
        onnx_functions(40, f"[{'n' * 5000}] t = local.NEXT(x)  y = local.NEXT(t)"),
        tensorflow_functions(40, calls=2),
    ],
    ids=["onnx", "long names", "tensorflow"],
)
def test_functions_that_double_are_refused(capped, model):
    assert re.search(r'node ".*unfolds to more than \d+ MiB of nodes', capped(model, status=1))


def sparse(*sizes):
    model = model_of([], {}, [f"w{i}" for i in range(len(sizes))])
    index = helper.make_tensor("", TensorProto.INT64, [1], [0])
    for i, size in enumerate(sizes):
        values = helper.make_tensor(f"w{i}", TensorProto.FLOAT, [1], [1])
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, index, [size]))
    return model


def splat(size):
    filled = tf.tensor(np.float32, (size,), tf.field(5, np.float32(1).tobytes()))
    return tf.graph(tf.node("w0", "Const", value=filled), tf.node("y", "Neg", "w0"))


HUGE = f"%one = const f32[1] [1]  %size = const i64[1] [{TERABYTE}]"
RANGE = f"%from = const f32[] [0]  %to = const f32[] [{TERABYTE}]  %step = const f32[] [1]"
TERABYTES = {
    "Expand": f"{HUGE}  %y = Expand(%one, %size)",
    "Tile": f"{HUGE}  %y = Tile(%one, %size)",
    "Range": f"{RANGE}  %y = Range(%from, %to, %step)",
}


@pytest.mark.parametrize("pipeline", ["default", "reference"])
@pytest.mark.parametrize("op", [*TERABYTES, "ConstantOfShape"])
def test_a_terabyte_is_refused_before_malloc_can_promise_it(capped, op, pipeline):
    filled = f"g () => (float[] y) <int64[1] s = {{{TERABYTE}}}> {{ [y] y = ConstantOfShape(s) }}"
    model = f"graph() {{ {TERABYTES[op]} return %y }}" if op in TERABYTES else parse(filled)
    message = capped(model, "--pipeline", pipeline, status=1)
    assert re.search(r'node "y" .* out of memory: .* the system can spare \d+ MiB', message)


@pytest.mark.parametrize("filled", [sparse, splat])
def test_a_constant_that_the_file_only_describes_has_limits(capped, filled):
    assert re.search('"w0".* too large', capped(filled(TERABYTE), status=1))
    assert re.search('"w0".* out of memory', capped(filled(1 << 28), status=1, memory_mb=64))


def test_constants_have_a_limit_in_all(capped):
    model = f"graph() {{ %w = const f32[{(1 << 30) + 9999}] random  return %w }}"
    assert "unfolds to more than 4096 MiB of constants" in capped(model, status=1)


def test_a_huge_input_is_refused(capped):
    assert "out of memory" in capped(f"graph(%x: f32[{TERABYTE}]) {{ return %x }}", status=1)


@pytest.mark.parametrize(
    ("start", "carried", "body"),
    [
        ("%a = const f32[1] [1]", 1, "%b = Concat(%a, %a) {axis = 0}"),
        ("%a = const f32[1000] random", 0, "%b = Neg(%a)"),
        ('%a = const str[1] ["ab"]', 1, "%b = StringConcat(%a, %a)"),
        (
            "%a = SequenceEmpty() {dtype = 1}",
            1,
            """%k = const f32[99] random  %n = Cast(%i) {to = 1}  %item = Add(%k, %n)
            %b = SequenceInsert(%a, %item)""",
        ),
    ],
    ids=["doubling", "stacking", "strings", "sequence"],
)
def test_a_loop_that_grows_without_end_meets_the_limit(capped, start, carried, body):
    model = f"""graph() {{ {start}  %yes = const bool[] [1]
        %y = Loop(_, %yes, %a) {{num_carried = {carried}}} graph(%i, %go, %a) {{
          {body} return %go, %b }}
        return %y }}"""
    message = capped(model, status=1, memory_mb=64)
    assert re.search(r'node "y" \(Loop\).*GRAFT_MEMORY_LIMIT_MB allows 64 MiB', message)


def test_a_weight_that_many_kernels_pack_meets_the_limit(capped):
    model = chain(2000, "%out = MatMul(%in, %w)", "f32[n,1000]", "%w = const f32[1000,1000] random")
    message = capped(model, status=1, memory_mb=128)
    assert re.search(r'node "v\d+".*GRAFT_MEMORY_LIMIT_MB allows 128 MiB', message)


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer holds on to freed memory")
def test_memory_that_is_given_back_does_not_count(capped):
    model = "graph(%x: f32[4000000]) { %y = Neg(%x)  return %y }"
    assert "runs" in capped(model, "--runs=20", command="bench", memory_mb=128)


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        ("MatMul(%a, %b)", ["2000,2000", "2000,2000"]),
        ("Conv(%a, %b)", ["1,1,2000,2000", "1,1,1000,1000"]),
        ("MaxPool(%a) {kernel_shape = [1000,1000]}", ["1,1,2000,2000", "1"]),
    ],
)
def test_a_slow_node_is_not_folded(capped, op, shapes):
    constants = "%a = const f32[{}] random  %b = const f32[{}] random".format(*shapes)
    model = f"graph() {{ {constants}  %y = {op}  return %y }}"
    text = capped(model, "--after=prune", command="inspect")
    assert f"= {op.split('(')[0]}(" in text


@pytest.mark.parametrize(
    ("start", "link"),
    [
        pytest.param(
            "%v0 = const f32[4000000] random", "%out = Floor(%in)", marks=pytest.mark.full
        ),
        ('%v0 = const str[1] ["ab"]', "%out = StringConcat(%in, %in)"),
        pytest.param(
            "%v0 = const f64[1,1] [0.5]  %s = const i64[2] [700,700]  %w = Expand(%v0, %s)",
            "%wide# = Add(%w, %in)  %p# = MatMul(%wide#, %w)  %out = ReduceMin(%p#)",
            marks=pytest.mark.full,
        ),
    ],
    ids=["memory", "strings", "time"],
)
def test_folding_stops_at_its_total(capped, start, link):
    text = capped(chain(1000, link, None, start), "--after=constant-fold", command="inspect")
    assert link.split("%out = ")[1].split("(")[0] + "(" in text


@pytest.mark.parametrize("pipeline", ["default", "reference"])
@pytest.mark.parametrize(
    "failure",
    [
        TERABYTES["Expand"],
        "%k = const f32[2] [1, 2]  %at = const i64[1] [5]  %y = Gather(%k, %at)",
        "%k = const f32[2] [1, 2]  %to = const i64[1] [5]  %y = Reshape(%k, %to)",
        "%zero = const i32[1] [0]  %q = Div(%zero, %zero)  %y = Cast(%q) {to = 1}",
    ],
    ids=["memory", "index", "shape", "division"],
)
def test_only_a_run_that_reaches_a_failure_fails(capped, failure, pipeline, tmp_path):
    branch = nested(1, BRANCH, failure)
    loop = f"""graph(%x: f32[1], %p: bool[]) {{ %once = const i64[] [1]
        %y = Loop(%once, %p, %x) {{num_carried = 1}} graph(%i, %go, %a) {{
          {failure} return %go, %y }}
        return %y }}"""
    for is_taken in (False, True):
        np.save(tmp_path / "p.npy", is_taken)
        for model in (branch, loop):
            options = f"--input=p={tmp_path}/p.npy", "--pipeline", pipeline
            assert ("error: node" in capped(model, *options, status=int(is_taken))) == is_taken
