"""GraphDefs as they are found, and damaged ones. None of this needs TensorFlow."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import graft
from plugins.frontends.graphdefs import const, field, function, graph, node, placeholder, tensor

X = np.array([[1, -2, 3], [-4, 5, -6]], np.float32)
CASES = Path(__file__).parents[2] / "models" / "cases"


def run(model, outputs=None, **feeds):
    feeds = {name: np.asarray(value) for name, value in feeds.items()}
    ours, plain = (
        graft.InferenceSession(model, pipeline=pipeline, outputs=outputs).run(None, feeds)
        for pipeline in ("default", "reference")
    )
    np.testing.assert_equal(ours, plain)
    return [array.tolist() for array in ours]


def refusal(model, **options):
    with pytest.raises(graft.Error) as error:
        graft.InferenceSession(model, **options)
    return str(error.value)


def names(values):
    return [value.name for value in values]


def test_nodes_come_in_any_order():
    model = graph(node("y", "Neg", "r"), node("r", "Relu", "x:0"), placeholder("x"))
    assert run(model, x=X) == [[[-1, 0, -3], [0, -5, 0]]]


def test_a_long_chain_does_not_overflow_the_stack():
    chain = [node(f"n{i + 1}", "Neg", f"n{i}") for i in range(20_000)]
    session = graft.InferenceSession(graph(placeholder("n0"), *chain), pipeline="reference")
    np.testing.assert_equal(session.run(None, {"n0": X}), [X])


def test_only_old_producers_write_an_unknown_shape_as_an_empty_one():
    nodes = placeholder("x", shape=()), node("y", "Abs", "x")
    assert run(graph(*nodes, producer=21), x=X) == [abs(X).tolist()]
    with pytest.raises(graft.Error, match=r"the model wants \[\]"):
        run(graph(*nodes, producer=22), x=X)


TRAINING = graph(
    placeholder("x"),
    placeholder("labels"),
    node("w", "VariableV2"),
    node("y", "Relu", "x"),
    node("loss", "SoftmaxCrossEntropyWithLogits", "y", "labels"),
    node("step", "ApplyGradientDescent", "w", "loss"),
    node("save/SaveV2", "SaveV2", "w"),
    node("scaled", "Mul", "y", "w"),
)


def test_only_what_the_outputs_need_is_read():
    session = graft.InferenceSession(TRAINING, outputs=["y"])
    assert (names(session.get_inputs()), names(session.get_outputs())) == (["x"], ["y"])


def test_a_needed_variable_says_how_to_freeze_it():
    assert '"w" (VariableV2)' in refusal(TRAINING)
    assert "convert_variables_to_constants" in refusal(TRAINING)


PARTS = graph(
    placeholder("x"),
    const("axis", 0, dtype=np.int32),
    const("unused", 1),
    node("parts", "Split", "axis", "x", num_split=2),
    node("init", "NoOp"),
)


def test_the_default_outputs_are_what_nothing_consumes():
    assert names(graft.InferenceSession(PARTS).get_outputs()) == ["parts", "parts:1"]


def test_what_loops_and_branches_leave_unused_is_no_output():
    session = graft.InferenceSession(CASES / "nested_loops_with_a_cond" / "model.pb")
    assert names(session.get_outputs()) == ["y0", "y1"]


def test_the_command_line_names_outputs(tmp_path):
    (tmp_path / "model.pb").write_bytes(PARTS)
    command = ["graft", "run", "--output", "parts:1", tmp_path / "model.pb", "--shape", "x=4x3"]
    report = json.loads(subprocess.check_output([*command, "--json"]))
    assert [(out["name"], out["shape"]) for out in report["outputs"]] == [("parts:1", [2, 3])]


def test_a_placeholder_with_a_default_has_that_value_unless_it_is_fed():
    optional = node("k", "PlaceholderWithDefault", "c", dtype=np.float32)
    model = graph(const("c", 2), optional, node("y", "Mul", "k", "k"))
    assert run(model) == [4]
    assert run(model, k=np.float32(3)) == [9]


@pytest.mark.parametrize(("listed", "expected"), [([], [0, 0, 0]), ([7, -1], [7, -1, -1])])
def test_a_constants_last_element_repeats(listed, expected):
    value = tensor(np.int32, (3,), b"".join(field(7, item) for item in listed))
    assert run(graph(node("c", "Const", value=value)), ["c"]) == [expected]


@pytest.mark.parametrize("choice", [False, True])
def test_a_constant_dies_with_its_control_input(choice):
    model = graph(
        placeholder("p", np.bool_, shape=()),
        node("switch", "Switch", "p", "p"),
        node("no", "Identity", "switch"),
        node("yes", "Identity", "switch:1"),
        node("group", "NoOp", "^yes"),
        const("a", 10, "^no"),
        const("b", 20, "^group"),
        node("minus_b", "Neg", "b"),
        node("y", "Merge", "a", "minus_b"),
    )
    assert run(model, p=choice) == ([-20, 1] if choice else [10, 0])


@pytest.mark.parametrize("choice", [False, True])
def test_a_merge_may_be_a_predicate(choice):
    """That the Merge is live is not the same condition as that it is false."""
    model = graph(
        placeholder("p", np.bool_, shape=()),
        node("first", "Switch", "p", "p"),
        node("merged", "Merge", "first", "first:1"),
        node("second", "Switch", "merged", "merged"),
        node("no", "Identity", "second"),
        node("if_no", "Identity", "merged", "^no"),
        node("y", "Merge", "if_no", "second:1"),
    )
    assert run(model, p=choice) == [choice, int(choice)]


@pytest.mark.parametrize("off", [None, 3, 90])
def test_a_node_may_wait_for_very_many_conditions(off):
    nodes = [node("all0", "NoOp")]
    for i in range(100):
        nodes += [
            placeholder(f"p{i}", np.bool_, shape=()),
            node(f"switch{i}", "Switch", f"p{i}", f"p{i}"),
            node(f"yes{i}", "Identity", f"switch{i}:1"),
            node(f"all{i + 1}", "NoOp", f"^all{i}", f"^yes{i}"),
        ]
    model = graph(*nodes, const("a", 10, "^all100"), const("b", 20), node("y", "Merge", "a", "b"))
    feeds = {f"p{i}": i != off for i in range(100)}
    assert run(model, ["y"], **feeds) == [10 if off is None else 20]


def test_random_numbers_are_uniform_and_new_in_each_run():
    shape = const("shape", [10_000], dtype=np.int32)
    session = graft.InferenceSession(
        graph(shape, node("u", "RandomUniform", "shape", dtype=np.float32))
    )
    (first,), (second,) = session.run(None, {}), session.run(None, {})
    assert 0 <= first.min() < 0.01
    assert 0.99 < first.max() < 1
    assert abs(first.mean() - 0.5) < 0.03
    assert np.count_nonzero(first == second) < 10


def test_all_unknown_ops_are_listed_at_once():
    inner = function("f", "b:y:0", node("b", "Betainc", "a"))
    nodes = placeholder("x"), node("s", "Svd", "x"), node("y", "f", "s")
    assert 'Betainc (node "b"), Svd (node "s")' in refusal(graph(*nodes, functions=[inner]))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("y", "Neg", "z")], 'node "y" (Neg): there is no node "z"'),
        ([node("y", "Neg", "x:1")], 'node "x" has no output 1'),
        ([node("y", "Neg", "x:one")], "is no tensor's name"),
        ([node("y", "Neg", "z"), node("z", "Neg", "y")], '"y", "z" form a cycle'),
        ([node("y", "Neg", "x"), node("y", "Abs", "x")], 'two nodes are named "y"'),
        ([node("y", "Transpose", "x", "x")], "input 1 must be known"),
        ([node("y", "Unpack", "x", num=-1)], "cannot make -1 parts"),
        ([node("y", "Const", value=tensor(np.float32, (2,), field(4, b"1234")))], "needs 8"),
        ([node("y", "Const", value=tensor(np.float32, (1 << 40,), b""))], "too large"),
        ([node("y", "f", "x")], "call itself"),
    ],
)
def test_a_malformed_graph_is_refused(nodes, message):
    endless = function("f", "again:out:0", node("again", "f", "a"))
    assert message in refusal(graph(placeholder("x"), *nodes, functions=[endless]), outputs=["y"])


def test_a_nan_is_no_index():
    bounds = const("nan", [np.nan]), const("one", [1], dtype=np.int32)
    model = graph(placeholder("x"), *bounds, node("y", "StridedSlice", "x", "nan", "one", "one"))
    assert "holds nan where an integer is needed" in refusal(model)


@pytest.mark.parametrize("case", ["layout_through_a_loop", "nested_loops_with_a_cond"])
def test_damage_never_crashes(case):
    intact = np.fromfile(CASES / case / "model.pb", np.uint8)
    generator = np.random.default_rng(0)
    refused = 0
    for _ in range(100):
        damaged = intact.copy()
        damaged[generator.integers(intact.size, size=2)] = generator.integers(128, size=2)
        try:
            graft.InferenceSession(damaged.tobytes(), pipeline="reference")
        except graft.Error:
            refused += 1
    assert refused > 0
