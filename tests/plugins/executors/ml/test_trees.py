"""Random tree ensembles, in both of ONNX's encodings, against ONNX Runtime."""

from collections import defaultdict

import numpy as np
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

import graft
from plugins.executors.ml.ml_models import assert_agrees, feeds_of, ml_model
from plugins.frontends.onnx_models import load, run

FEATURES = 5
MODES = [f"BRANCH_{name}" for name in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
# So few that features often equal thresholds.
NUMBERS = [-2.0, -0.5, -0.0, 0.0, 0.25, 1.0, 3.0]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]


def rows(count, dtype=np.float32):
    odd = [np.nan, np.inf, -np.inf, 0.1] if np.dtype(dtype).kind == "f" else []
    return np.random.default_rng(count).choice(NUMBERS + odd, (count, FEATURES)).astype(dtype)


def batches(dtype=np.float32):
    return [feeds_of(rows(count, dtype)) for count in (1, 3, 16, 701)]


def trees_by_ids(prefix, targets_of, modes=MODES, count=21, low=-1.0, spacing=1):
    """`targets_of(tree)` lists the targets that each of its leaves has a weight for."""
    random = np.random.default_rng(count)
    lists = defaultdict(list)

    def append(group, **items):
        for name, item in items.items():
            lists[f"{group}_{name}"].append(item)

    for tree in range(count):
        pending, last = [(0, 0)], 0
        while pending:
            node, depth = pending.pop(0)
            is_leaf = depth == 7 or random.random() < 0.1 + depth / 12
            children = (0, 0) if is_leaf else (last + spacing, last + 2 * spacing)
            append(
                "nodes",
                treeids=tree,
                nodeids=node,
                modes="LEAF" if is_leaf else str(random.choice(modes)),
                featureids=int(random.integers(FEATURES)),
                values=float(random.choice(NUMBERS)),
                truenodeids=children[0],
                falsenodeids=children[1],
                missing_value_tracks_true=int(random.integers(2)),
            )
            for target in targets_of(tree) if is_leaf else []:
                weight = random.uniform(low, 1) / count
                append(prefix, treeids=tree, nodeids=node, ids=target, weights=weight)
            if not is_leaf:
                pending += [(child, depth + 1) for child in children]
                last = children[1]
    return dict(lists)


def regressor(trees, dtype=np.float32, **attributes):
    return ml_model("TreeEnsembleRegressor", rows(1, dtype), **trees, **attributes)


def classifier(trees, **attributes):
    return ml_model("TreeEnsembleClassifier", rows(1), outputs=2, **trees, **attributes)


@pytest.mark.parametrize("modes", [*([mode] for mode in MODES), MODES], ids=" ".join)
def test_every_mode(modes):
    trees = trees_by_ids("target", lambda _: [0], modes)
    assert_agrees(regressor(trees, n_targets=1, base_values=[0.5]), *batches())


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("targets_of", [lambda tree: [tree % 3], lambda _: [0, 2]])
def test_aggregates(aggregate, targets_of):
    trees = trees_by_ids("target", targets_of, spacing=3)
    model = regressor(trees, n_targets=4, aggregate_function=aggregate, base_values=[1.0, 0, 3, 0])
    assert_agrees(model, *batches())


def test_so_many_trees_that_one_row_is_shared_between_threads():
    trees = trees_by_ids("target", lambda _: [0], count=4500)
    assert_agrees(regressor(trees, n_targets=1), *batches()[::3])


def test_doubles_with_tensor_attributes():
    trees = trees_by_ids("target", lambda _: [0, 1])
    trees["nodes_values"] = [value + 1e-12 * (value > 0) for value in trees["nodes_values"]]
    trees["base_values"] = [1.0, 2.0]
    for name in ("nodes_values", "target_weights", "base_values"):
        trees[f"{name}_as_tensor"] = numpy_helper.from_array(np.float64(trees.pop(name)))
    assert_agrees(regressor(trees, np.float64, n_targets=2), *batches(np.float64))


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(
    "labels", [{"classlabels_int64s": [7, 3, 5]}, {"classlabels_strings": "abc"}]
)
def test_classes(transform, labels):
    labels = {name: list(items) for name, items in labels.items()}
    trees = trees_by_ids("class", lambda tree: [tree % 3])
    assert_agrees(classifier(trees, post_transform=transform, **labels), *batches())


@pytest.mark.parametrize(("low", "transform"), [(0.0, "NONE"), (-1.0, "NONE"), (-1.0, "LOGISTIC")])
@pytest.mark.parametrize("base", [{}, {"base_values": [0.0625]}])
def test_two_classes_with_one_score(low, transform, base):
    trees = trees_by_ids("class", lambda _: [0], low=low)
    model = classifier(trees, post_transform=transform, classlabels_int64s=[4, 9], **base)
    assert_agrees(model, *batches())


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
def test_other_input_types(dtype):
    trees = trees_by_ids("class", lambda _: [0, 1, 2], low=0.0)
    model = ml_model(
        "TreeEnsembleClassifier", rows(1, dtype), outputs=2, classlabels_int64s=[0, 1, 2], **trees
    )
    assert_agrees(model, *batches(dtype))


def trees_by_places(dtype, members, **changes):
    """Full trees of three levels, whose tests include sets."""
    random = np.random.default_rng(5)
    trees, tests = 6, 7
    places = np.arange(trees * tests)
    local = places % tests
    # Depth first, because the reference hands out the sets in that order, whatever the lists' is.
    is_last = np.isin(local, [2, 3, 5, 6])
    first_leaf = 2 * (np.cumsum(is_last) - 1)
    if_true = np.where(is_last, first_leaf, places + 1)
    if_false = np.where(is_last, first_leaf + 1, np.where(local == 0, places + 4, places + 2))
    modes = random.choice([0, 1, 2, 3, 4, 5, 6, 6], len(places))
    sets = [[*random.choice(members, random.integers(1, 6)), np.nan] for m in modes if m == 6]
    attributes = {
        "n_targets": 3,
        "tree_roots": places[::tests].tolist(),
        "nodes_featureids": random.integers(FEATURES, size=len(places)).tolist(),
        "nodes_modes": numpy_helper.from_array(modes.astype(np.uint8)),
        "nodes_splits": numpy_helper.from_array(random.choice(NUMBERS, len(places)).astype(dtype)),
        "nodes_missing_value_tracks_true": random.integers(2, size=len(places)).tolist(),
        "nodes_truenodeids": if_true.tolist(),
        "nodes_falsenodeids": if_false.tolist(),
        "nodes_trueleafs": is_last.astype(int).tolist(),
        "nodes_falseleafs": is_last.astype(int).tolist(),
        "membership_values": numpy_helper.from_array(np.concatenate(sets).astype(dtype)),
        "leaf_targetids": random.integers(3, size=trees * 8).tolist(),
        "leaf_weights": numpy_helper.from_array(
            (random.integers(-8, 9, trees * 8) / 4).astype(dtype)
        ),
    }
    return ml_model("TreeEnsemble", rows(1, dtype), version=5, **attributes | changes)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_newer_encoding(dtype):
    members = [number for number in NUMBERS if number]  # The reference ends a set at a zero.
    model, feeds = trees_by_places(dtype, members), feeds_of(rows(200, dtype))
    (expected,) = ReferenceEvaluator(model).run(None, feeds)
    np.testing.assert_array_equal(run(model, **feeds)[0], expected, strict=True)


@pytest.mark.parametrize(("aggregate", "transform"), [(0, 0), (1, 3), (2, 0), (3, 3)])
def test_its_aggregates_and_transforms(aggregate, transform):
    model = trees_by_places(
        np.float32, [1, 2, 3], aggregate_function=aggregate, post_transform=transform
    )
    assert_agrees(model, *batches())


def test_its_softmax_and_logistic():
    raw, softmax, logistic = (
        run(trees_by_places(np.float32, [1], post_transform=number), x0=rows(9))[0]
        for number in range(3)
    )
    np.testing.assert_allclose(softmax, np.exp(raw) / np.exp(raw).sum(1, keepdims=True), rtol=1e-5)
    np.testing.assert_allclose(logistic, 1 / (1 + np.exp(-raw)), rtol=1e-5)


def test_no_rows():
    model = regressor(trees_by_ids("target", lambda _: [0]), n_targets=1)
    assert run(model, x0=rows(0))[0].shape == (0, 1)


STUMP = {
    "n_targets": 1,
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_featureids": [0, 0, 0],
    "nodes_values": [0.0, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
    "target_treeids": [0, 0],
    "target_nodeids": [1, 2],
    "target_ids": [0, 0],
    "target_weights": [1.0, 2.0],
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "form a cycle"),
        ({"nodes_truenodeids": [-9, 0, 0]}, "tree 0 has no node -9"),
        ({"nodes_featureids": [-1, 0, 0]}, "feature -1 is out of range"),
        ({"nodes_featureids": [FEATURES, 0, 0]}, "has 5 features; the trees need 6"),
        ({"nodes_values": [0.0]}, "nodes_values has 1 items and needs 3"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, 'the mode "BRANCH"'),
        ({"target_treeids": [0, 4]}, "there is no tree 4"),
        ({"target_ids": [0, 1]}, "target 1 is out of range"),
        ({"n_targets": 0}, "n_targets is 0"),
        ({"base_values": [1.0, 2.0]}, "2 base_values for 1 scores"),
    ],
)
def test_bad_trees_are_refused(change, message):
    with pytest.raises(graft.Error, match=message):
        load(regressor(STUMP | change)).run(None, feeds_of(rows(1)))
