"""Batch inference with Ray Data: runs a model on each row of Parquet files. See docs/serving.md."""

import argparse
from pathlib import Path
from typing import Any

import ray
from numpy.typing import NDArray

import graft

Batch = dict[str, NDArray[Any]]


class Predictor:
    """Feeds the columns that are named like the model's inputs, and adds one for each output."""

    def __init__(self, session: graft.InferenceSession) -> None:
        self.session = session
        self.inputs = [value.name for value in session.get_inputs()]
        self.outputs = [value.name for value in session.get_outputs()]

    def __call__(self, batch: Batch) -> Batch:
        results = self.session.run(None, {name: batch[name] for name in self.inputs})
        return batch | dict(zip(self.outputs, results, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--pipeline", default="default")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()

    # Only this machine needs the model, the pipeline and its plugins: the session carries them.
    session = graft.InferenceSession(arguments.model, pipeline=arguments.pipeline, threads=1)

    ray.init(address="auto")
    rows = ray.data.read_parquet(str(arguments.source.absolute()))
    rows.map_batches(
        Predictor,
        fn_constructor_args=[session],
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
        num_cpus=1,  # As many as the session has threads: Ray counts cores, and sets no limit.
        batch_size=256,
    ).write_parquet(str(arguments.target.absolute()))


if __name__ == "__main__":
    main()
