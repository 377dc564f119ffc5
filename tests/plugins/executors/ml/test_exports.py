"""Models that scikit-learn, XGBoost and LightGBM train, as their usual converters export them."""

import importlib

import numpy as np
import pytest

from plugins.executors.ml.ml_models import assert_agrees

pytestmark = pytest.mark.full

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 6)).astype(np.float32)
X[:, 5] = RANDOM.integers(8, size=300)
SIGNAL = X[:, 0] * X[:, 1] + X[:, 2] + np.isin(X[:, 5], [1, 4, 6])
HOLED = np.where(RANDOM.random(X.shape) < 0.1, np.float32("nan"), X)
TARGETS = {"binary": np.digitize(SIGNAL, [0.3]), "classes": np.digitize(SIGNAL, [-0.5, 0.3, 1.2])}


def make(path, **settings):
    module, name = path.rsplit(".", 1)
    return getattr(importlib.import_module(module), name)(**settings)


def check_scikit_learn(estimator, y, x=X):
    from skl2onnx import to_onnx

    model = to_onnx(estimator.fit(x, y), x[:1])
    assert_agrees(model, {"X": x * np.float32(0.9)}, {"X": x[:1]}, tolerance=1e-4)


@pytest.mark.parametrize(
    "labels",
    [TARGETS["binary"], np.array(list("dcba"))[TARGETS["classes"]]],
    ids=["binary", "words"],
)
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ensemble.RandomForestClassifier", {"n_estimators": 9}),
        ("ensemble.GradientBoostingClassifier", {"n_estimators": 9}),
        ("ensemble.AdaBoostClassifier", {"n_estimators": 4}),
        ("tree.DecisionTreeClassifier", {}),
        ("linear_model.LogisticRegression", {}),
        ("linear_model.SGDClassifier", {"loss": "log_loss"}),
        ("svm.LinearSVC", {}),
        ("svm.SVC", {}),
        ("svm.SVC", {"probability": True, "kernel": "poly"}),
        ("naive_bayes.GaussianNB", {}),
        ("neighbors.KNeighborsClassifier", {}),
        ("neural_network.MLPClassifier", {"hidden_layer_sizes": 8, "tol": 0.1}),
    ],
)
def test_classifiers(name, settings, labels):
    check_scikit_learn(make(f"sklearn.{name}", **settings), labels)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ensemble.ExtraTreesRegressor", {"n_estimators": 9}),
        ("ensemble.GradientBoostingRegressor", {"n_estimators": 9}),
        ("linear_model.Ridge", {}),
        ("svm.SVR", {}),
        ("svm.OneClassSVM", {}),
        ("cluster.KMeans", {}),
        ("decomposition.PCA", {}),
        ("preprocessing.KBinsDiscretizer", {"encode": "onehot-dense"}),
    ],
)
def test_regressors_and_transformers(name, settings):
    check_scikit_learn(make(f"sklearn.{name}", **settings), SIGNAL)


def test_a_pipeline():
    steps = ["impute.SimpleImputer", "preprocessing.StandardScaler", "preprocessing.Normalizer"]
    steps = [
        (name, make(f"sklearn.{name}")) for name in [*steps, "linear_model.LogisticRegression"]
    ]
    check_scikit_learn(make("sklearn.pipeline.Pipeline", steps=steps), TARGETS["classes"], HOLED)


def test_text_categories():
    words = np.array(list("abcdefgh"), object)[X[:, 5:].astype(int)]
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import StringTensorType

    for name in ("OneHotEncoder", "OrdinalEncoder"):
        encoder = make(f"sklearn.preprocessing.{name}").fit(words)
        model = to_onnx(encoder, initial_types=[("X", StringTensorType([None, 1]))])
        assert_agrees(model, {"X": words})


@pytest.mark.parametrize("task", ["binary", "classes", "regression"])
@pytest.mark.parametrize("library", ["xgboost.XGB", "lightgbm.LGBM"])
def test_boosted_trees(library, task):
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    kind = "Regressor" if task == "regression" else "Classifier"
    estimator = make(library + kind, n_estimators=12, n_jobs=1)
    is_xgboost = library.startswith("xgboost")
    categories = {} if is_xgboost else {"categorical_feature": [5]}
    estimator.fit(HOLED, TARGETS.get(task, SIGNAL), **categories)
    convert = onnxmltools.convert_xgboost if is_xgboost else onnxmltools.convert_lightgbm
    model = convert(estimator, initial_types=[("X", FloatTensorType([None, 6]))])
    assert_agrees(model, {"X": HOLED}, {"X": HOLED[:1]})
