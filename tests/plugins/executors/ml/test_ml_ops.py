"""The ops of ai.onnx.ml other than trees, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import graft
from plugins.executors.ml.ml_models import assert_agrees, check_op, feeds_of, ml_model
from plugins.frontends.onnx_models import load, random, run

X = random(40, 11) * 3
TYPES = [np.float32, np.float64, np.int32, np.int64]
WORDS = np.array([["b", "zz", "a"], ["", "c", "b"]], object)
NUMBERS = np.int64([[1, 7, -1], [0, 2, 5]])


def floats(*shape):
    return random(*shape).ravel().tolist()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("x", [X, X[0]], ids=["table", "row"])
def test_numeric_features(dtype, x):
    x = x.astype(dtype)
    check_op("Scaler", x, offset=floats(11), scale=floats(1, 11))
    check_op("Scaler", x, offset=[1.5], scale=[2.0])
    for norm in ("MAX", "L1", "L2"):
        check_op("Normalizer", x, norm=norm)
        check_op("Normalizer", 0 * x, norm=norm)
    check_op("ArrayFeatureExtractor", x, np.int64([[10, 0], [3, 3]]))
    check_op("FeatureVectorizer", x, x[..., :3], inputdimensions=[4, 5])


def test_imputer_and_binarizer():
    holed = np.where(X > 1, np.float32("nan"), X)
    check_op("Imputer", holed, imputed_value_floats=floats(11), replaced_value_float=np.nan)
    check_op("Imputer", X.round(), imputed_value_floats=[9.0], replaced_value_float=1.0)
    check_op("Imputer", NUMBERS, imputed_value_int64s=[10, 20, 30], replaced_value_int64=-1)
    check_op("Binarizer", X.round(), threshold=1.0)


@pytest.mark.parametrize("x", [WORDS, NUMBERS], ids=["strings", "integers"])
def test_categories(x):
    check_op("LabelEncoder", x, version=1, classes_strings=["a", "b", "c"], default_int64=-5)
    check_op("CategoryMapper", x, cats_strings=["a", "b"], cats_int64s=[7, 2], default_string="?")
    kind, items = ("strings", ["c", "a", "b"]) if x is WORDS else ("int64s", [5, 1, 0])
    check_op("OneHotEncoder", x, **{f"cats_{kind}": items})
    for values in (
        {"values_strings": ["x", "y", "z"]},
        {"values_int64s": [3, 2, 1]},
        {"values_floats": [0.5, 1.5, 2.5], "default_float": 9.0},
    ):
        check_op("LabelEncoder", x, version=2, **{f"keys_{kind}": items}, **values)


def test_floats_as_categories():
    x = np.float32([1.5, np.nan, -0.0, 4])
    check_op("OneHotEncoder", x[::3], cats_int64s=[4, 1])
    check_op("LabelEncoder", x, version=4, keys_floats=[np.nan, 0, 4], values_int64s=[1, 2, 3])
    tensors = {
        "keys_tensor": np.float64([4, 1.5]),
        "values_tensor": np.float64([0.1, 0.2]),
        "default_tensor": np.float64([7]),
    }
    tensors = {name: numpy_helper.from_array(array) for name, array in tensors.items()}
    check_op("LabelEncoder", x.astype(np.float64), version=4, **tensors)


@pytest.mark.parametrize(
    "labels", [{"classlabels_int64s": [4, 2, 9]}, {"classlabels_strings": ["b", "a", "é"]}]
)
def test_zip_map(labels):
    check_op("ZipMap", X[:, :3], **labels)
    check_op("ZipMap", X[0, :3], **labels)


def map_type(keys, values):
    return helper.make_map_type_proto(keys, helper.make_tensor_type_proto(values, None))


def test_dict_vectorizer():
    by_name = map_type(TensorProto.STRING, TensorProto.FLOAT)
    model = ml_model("DictVectorizer", by_name, string_vocabulary=["b", "a", "c"])
    assert_agrees(model, feeds_of({"a": 1.5, "other": 2.0, "b": -1.0}))
    by_number = map_type(TensorProto.INT64, TensorProto.STRING)
    model = ml_model("DictVectorizer", by_number, int64_vocabulary=[3, 1])
    assert run(model, x0={1: "one", 2: "two"})[0].tolist() == [["", "one"]]


@pytest.mark.parametrize("form", ["DENSE", "SPARSE"])
@pytest.mark.parametrize("to", ["TO_FLOAT", "TO_STRING", "TO_INT64"])
def test_cast_map(form, to):
    given = map_type(TensorProto.INT64, TensorProto.FLOAT)
    model = ml_model("CastMap", given, cast_to=to, map_form=form, max_map=4)
    assert_agrees(model, feeds_of({3: 2.5, 1: -7.0, 6: 1.0}))


@pytest.mark.parametrize(
    ("to", "expected"),
    [("TO_FLOAT", [-7, 2.5]), ("TO_INT64", [-7, 2]), ("TO_STRING", ["-7", "2.5"])],
)
def test_cast_map_of_strings(to, expected):
    model = ml_model("CastMap", map_type(TensorProto.INT64, TensorProto.STRING), cast_to=to)
    assert run(model, x0={3: "2.5", 1: "-7"})[0].tolist() == [expected]


@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"])
def test_linear_models(transform):
    weights = {"coefficients": floats(3, 11), "intercepts": floats(3), "post_transform": transform}
    check_op("LinearRegressor", X, targets=3, **weights)
    check_op("LinearClassifier", X, outputs=2, classlabels_ints=[5, 1, 3], **weights)
    check_op(
        "LinearClassifier",
        X[0].astype(np.int64),
        outputs=2,
        classlabels_strings=list("abc"),
        **weights,
    )


@pytest.mark.parametrize("targets", [8, 16, 21, 43])
def test_many_targets(targets):
    check_op("LinearRegressor", X, targets=targets, coefficients=floats(targets, 11))


def test_one_row_of_coefficients():
    weights = {"coefficients": floats(11), "intercepts": [0.5]}
    check_op("LinearClassifier", X, outputs=2, classlabels_ints=[5, 1], **weights)
    check_op("LinearRegressor", X / 200, post_transform="PROBIT", **weights | {"intercepts": [0.8]})
    check_op("SVMRegressor", X, coefficients=floats(11), rho=[0.5], kernel_params=[0.0, 0, 0])


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("counts", [[3, 9], [2, 1, 5, 4]])
@pytest.mark.parametrize("has_chances", [False, True])
def test_support_vectors(kernel, counts, has_chances):
    pairs = len(counts) * (len(counts) - 1) // 2
    vectors = {
        "kernel_type": kernel,
        "kernel_params": [0.05, 0.5, 3.0],
        "support_vectors": floats(12, 11),
    }
    check_op(
        "SVMRegressor",
        X,
        n_supports=12,
        coefficients=floats(12),
        rho=[0.25],
        one_class=int(has_chances),
        **vectors,
    )
    check_op(
        "SVMClassifier",
        X,
        outputs=2,
        classlabels_ints=[10 * count for count in counts],
        vectors_per_class=counts,
        coefficients=floats(len(counts) - 1, 12),
        rho=floats(pairs),
        **({"prob_a": floats(pairs, 1), "prob_b": floats(1, pairs)} if has_chances else {}),
        **vectors,
    )


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Scaler", [X], {"offset": [1.0, 2.0], "scale": [1.0]}, "2 offsets for 11 features"),
        ("Normalizer", [X], {"norm": "L3"}, 'norm is "L3"'),
        ("ArrayFeatureExtractor", [X, np.int64([11])], {}, "index 11 is outside 11 features"),
        ("OneHotEncoder", [NUMBERS], {"cats_int64s": [1], "zeros": 0}, "element 1 is in no"),
        ("LabelEncoder", [WORDS], {"keys_int64s": [1], "values_int64s": [1]}, "keys are int64"),
        ("LabelEncoder", [NUMBERS], {"keys_int64s": [1, 2], "values_int64s": [1]}, "2 keys and 1"),
        ("ZipMap", [X], {"classlabels_int64s": [1]}, "1 labels for 11 scores"),
        ("LinearRegressor", [X], {"coefficients": [1.0]}, "has 11 features; it needs 1"),
        ("SVMRegressor", [X], {"n_supports": -2, "rho": [0.0]}, "do not make -2 rows"),
    ],
)
def test_bad_operands_are_refused(op, inputs, attributes, message):
    with pytest.raises(graft.Error, match=message):
        run(ml_model(op, *inputs, **attributes), **feeds_of(*inputs))


def test_a_map_has_onnx_runtimes_type_name():
    (output,) = load(ml_model("ZipMap", X, classlabels_int64s=range(11))).get_outputs()
    assert (output.type, output.shape) == ("seq(map(int64,tensor(float)))", [])
