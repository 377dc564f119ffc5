"""Random forests and boosted trees, for one row and for 10,000, beside ONNX Runtime."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.engines import GRAFT, PEERS
from bench.feeds import Array, Feeds
from bench.models import Exported, Model
from bench.options import Options
from bench.report import Table
from bench.sections.calls import compare_calls
from bench.sections.first_result import compare_first_results

FEATURES = 28
NAMES = ("forest-classifier", "forest-regressor", "xgboost-classifier", "lightgbm-regressor")


def _rows(count: int, seed: int) -> Array:
    return np.random.default_rng(seed).normal(size=(count, FEATURES)).astype(np.float32)


def _trained(name: str) -> Any:
    import lightgbm
    import xgboost
    from sklearn import ensemble

    x = _rows(4000, seed=0)
    y = np.sin(x) @ np.linspace(1, 0, FEATURES) + x[:, 0] * x[:, 1] + _rows(len(x), seed=1)[:, 0]
    match name:
        case "forest-classifier":
            # Votes of 1/128 add up exactly in any order, so engines agree on ties.
            forest = ensemble.RandomForestClassifier(128, random_state=0)
            return forest.fit(x, np.digitize(y, [-1.5, 0, 1.5]))
        case "forest-regressor":
            return ensemble.RandomForestRegressor(100, max_features=5, random_state=0).fit(x, y)
        case "xgboost-classifier":
            return xgboost.XGBClassifier(n_estimators=300, max_depth=6, eta=0.05).fit(x, y > 0)
        case _:
            return lightgbm.LGBMRegressor(n_estimators=300, verbose=-1).fit(x, y)


def export(name: str, target: Path) -> None:
    import onnxmltools
    import skl2onnx
    from onnxmltools.convert.common.data_types import FloatTensorType

    estimator = _trained(name)
    if name.startswith("forest"):
        options = {"zipmap": False} if name.endswith("classifier") else None
        model = skl2onnx.to_onnx(estimator, _rows(1, seed=0), options=options)
    else:
        convert = getattr(onnxmltools, f"convert_{name.partition('-')[0]}")
        model = convert(estimator, initial_types=[("X", FloatTensorType([None, FEATURES]))])
    target.write_bytes(model.SerializeToString())


def _batches(count: int, size: int) -> list[Feeds]:
    return [{"X": x} for x in np.split(_rows(count * size, seed=2), count)]


def _models(count: int, size: int) -> list[Model]:
    feeds = partial(_batches, count, size)
    return [Model(name, Exported("export", name, "sections.trees"), feeds) for name in NAMES]


def run(options: Options) -> list[Table]:
    engines = GRAFT, PEERS[0]
    # Many different rows, because the processor would learn the branches of a repeated one.
    single = _models(count=256, size=1)
    return [
        *compare_calls("Trees, one row", single, options, engines),
        *compare_calls("Trees, 10,000 rows", _models(count=1, size=10_000), options, engines),
        *compare_first_results("Trees, first result", single, options, engines),
    ]
