"""The sound models that are damaged: of ONNX's suite, the benchmark, the cases and the samples."""

import json
import math
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from bench.sections.ops import save_model
from bench.single_ops import all_cases
from conformance import suite
from properties.damage import DTYPES, STRING, VALUE, Model, Operand, written_dtype

ROOT = Path(__file__).parents[2]
LARGEST = 20_000  # Elements of an operand.
TYPE = r"(?:\w+<[\w<>,]+>|\w+|\?)"
SHAPE = r"\[([^\]]*)\]"
LABELS = r"\{[^}]*\}"
CONSTANT = (
    rf"({VALUE})(?:: ({LABELS}))? = const (\w+){SHAPE} (random|\.\.\.|\[(?:{STRING}|[^\]])*\])"
)


def _array(dtype, shape, contents="random"):
    """Dimensions that are not numbers are 4."""
    sizes = [
        math.prod(int(factor) if factor.strip().isdigit() else 4 for factor in size.split("*"))
        for size in shape.split(",")
        if size
    ]
    if not contents.startswith("["):
        numbers = np.random.default_rng(0).uniform(-2 if dtype[0] == "f" else 0, 2, sizes)
        return np.asarray(numbers.astype(str) if dtype == "str" else numbers).astype(DTYPES[dtype])
    items = json.loads(
        contents if dtype == "str" else re.sub("-?nan", "NaN", contents).replace("inf", "Infinity"),
        strict=False,
    )
    return np.array(items, written_dtype(DTYPES[dtype])).view(DTYPES[dtype]).reshape(sizes)


def parsed(text, feeds=None):
    """The graph's inputs and constants become operands; those of subgraphs stay in the text."""
    head, body = re.split(r"\) \{\s", text[text.index("graph(") :], maxsplit=1)
    operands = {}
    for name, dtype, shape, labels in re.findall(
        rf"({VALUE}): ({TYPE})(?:{SHAPE})?({LABELS})?", head
    ):
        value = (
            feeds[name[1:].strip('"')]
            if feeds
            else {1: 2.0}
            if "<" in dtype
            else _array(dtype, shape)
        )
        operands[name] = (
            Operand(value, dtype) if "<" in dtype else Operand(np.asarray(value), "", labels)
        )

    def take(found):
        name, labels, dtype, shape, contents = found.groups("")
        if body.count("{", 0, found.start()) > body.count("}", 0, found.start()):
            ones = [1] * _array(dtype, shape).size
            return found[0].replace("...", "random" if dtype == "f32" else str(ones))
        operands[name] = Operand(_array(dtype, shape, contents), "", labels, is_constant=True)
        return ""

    body = re.sub(CONSTANT, take, body)
    body = re.sub(
        rf"({VALUE}): {TYPE}(?:{SHAPE})?({LABELS})?",
        lambda m: m[1] + (f": {m[3]}" if m[3] else ""),
        body,
    )
    return Model(operands, re.sub(r"\n\s+", "\n", body))


def _inspected(path, feeds, pipeline):
    """None if Graft refuses the model."""
    command = ["graft", "inspect", path, "--json", "--threads=1", *pipeline]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if done.returncode else parsed(json.loads(done.stdout)["text"], feeds)


AS_READ = "--pipeline=reference", "--after=cond"
FUSED = ("--pipeline=default",)


def _from_suite(rng):
    # Otherwise the ops with the most cases would get most of the damage.
    case = rng.choice(rng.choice(_suite_by_op()))
    return _inspected(case / "model.onnx", suite.data_sets(case)[0][0], AS_READ)


@cache
def _suite_by_op():
    groups = {}
    for case in suite.CASES:
        if "expanded" not in case.name:
            words = case.name.replace("ai_onnx_ml_", "").split("_")
            groups.setdefault(words[1], []).append(case)
    return [*groups.values()]


@cache
def _small_cases():
    def size(x):
        return math.prod(getattr(getattr(x, "item", x), "shape", ()))

    return [case for case in all_cases() if max(map(size, case.operands)) < LARGEST]


def _from_benchmark(rng):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "case.onnx")
        return _inspected(path, save_model(rng.choice(_small_cases()), path), AS_READ)


def _from_cases(rng):
    path = rng.choice(sorted(ROOT.glob("tests/models/cases/*/model.*")))
    return _inspected(path, None, rng.choice([AS_READ, FUSED]))


@cache
def _patterns(path):
    """See configs/check.samples for the notation."""
    text = re.sub("//.*", "", path.read_text())
    choices = dict(re.findall(r"^\$(\w+) = (.*)", text, re.MULTILINE))
    parts = re.split(r"^\[([\w. ]+)\]\n", re.sub(r"(?m)^\$\w+ = .*", "", text), flags=re.MULTILINE)
    return choices, list(zip(parts[1::2], parts[2::2], strict=True))


def _expanded(text, choices, rng):
    def choose(options):
        depth = np.cumsum([(c == "(") - (c == ")") for c in options])
        cuts = [i for i, c in enumerate(options) if c == "|" and depth[i] == 0]
        first, last = rng.choice(list(zip([-1, *cuts], [*cuts, len(options)], strict=True)))
        return _expanded(options[first + 1 : last], choices, rng)

    while found := re.search(r"\$(\w+|\()", text):
        if found[1] == "(":
            end = next(
                i
                for i in range(found.end(), len(text) + 1)
                if text.count("(", found.start(), i) == text.count(")", found.start(), i)
            )
            chosen = choose(text[found.end() : end - 1])
        else:
            end, chosen = found.end(), choose(choices[found[1]])
            if found[1].islower():
                choices[found[1]] = chosen
        text = text[: found.start()] + chosen + text[end:]
    return text


def _from_patterns(path, rng):
    choices, patterns = _patterns(path)
    ops, pattern = rng.choice(patterns)
    return parsed(_expanded(pattern, choices | {"op": ops.replace(" ", "|")}, rng))


def _from_check_samples(rng):
    return _from_patterns(ROOT / "configs/check.samples", rng)


def _from_rare_samples(rng):
    return _from_patterns(Path(__file__).with_name("rare.samples"), rng)


def _from_fused_samples(rng):
    """With the groups and layouts that the passes give."""
    model = rng.choice([_from_check_samples, _from_check_samples, _from_rare_samples])(rng)
    with tempfile.NamedTemporaryFile("w", suffix=".graft") as file:
        print(model.text(list), file=file, flush=True)
        return _inspected(file.name, model.feeds(), FUSED)


def sample(rng):
    sources = [_from_suite] * 4 + [_from_check_samples, _from_rare_samples, _from_fused_samples] * 2
    while True:
        model = rng.choice([*sources, _from_benchmark, _from_cases])(rng)
        if model and all(
            np.size(x.value) < LARGEST for x in model.operands.values() if not x.container
        ):
            return model
