"""ONNX ships its backend suite as generators. They run once, and their cases are kept as files."""

import json
import os
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

# For each kind of type: its message, and the conversions to it and from it.
KINDS = {
    "tensor_type": (
        onnx.TensorProto,
        lambda x: x if isinstance(x, onnx.TensorProto) else numpy_helper.from_array(np.asarray(x)),
        numpy_helper.to_array,
    ),
    "sequence_type": (onnx.SequenceProto, numpy_helper.from_list, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.from_optional, numpy_helper.to_optional),
}


def all_cases():
    """A folder for each case, laid out as `graft test` reads them."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "graft"
    folder = cache / f"onnx-{onnx.__version__}-cases"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            draft = Path(scratch, "cases")
            for case in _generated():
                _write(case, draft / case.name)
            with suppress(OSError):  # Another process was first.
                draft.rename(folder)
    return sorted(folder.iterdir())


def read_values(folder, stem, infos):
    """A data set's inputs or outputs, by name."""
    values = {}
    for info, file, (message, _, convert) in _files(folder, stem, infos):
        values[info.name] = convert(message.FromString(file.read_bytes()))
    return values


def fed_inputs(graph):
    weights = {tensor.name for tensor in graph.initializer}
    return [info for info in graph.input if info.name not in weights]


def _files(folder, stem, infos):
    for index, info in enumerate(infos):
        yield info, folder / f"{stem}_{index}.pb", KINDS[info.type.WhichOneof("value")]


def _generated():
    from onnx.backend.test.case import model, node

    with warnings.catch_warnings(action="ignore"):  # Some overflow on purpose.
        cases = [*node.collect_testcases(), *model.collect_testcases()]
    return [case for case in cases if case.kind != "real"]  # Those are downloads.


def _write(case, folder):
    folder.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
    graph = case.model.graph
    for number, (inputs, outputs) in enumerate(case.data_sets):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        files = [*_files(data_set, "input", fed_inputs(graph))]
        files += _files(data_set, "output", graph.output)
        for (_, file, (_, convert, _)), value in zip(files, [*inputs, *outputs], strict=True):
            file.write_bytes(convert(value).SerializeToString())
