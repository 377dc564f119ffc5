"""Chains that read or write other types than float32, on each instruction set."""

import numpy as np
import pytest

from plugins.frontends.onnx_models import load, parse, random

SPECIAL = [np.nan, np.inf, -np.inf, 0, -0.0, 0.5, -1.5, 2.5, 1e-40, 4e4, -1e9, 3e38]


@pytest.fixture(autouse=True, params=["avx512", "avx2", "scalar"])
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("GRAFT_SIMD", request.param)


def check(text, **feeds):
    expected = load(parse(text), pipeline="reference").run(None, feeds)
    for threads in 1, 2:
        actual = load(parse(text), threads=threads).run(None, feeds)
        for ours, theirs in zip(actual, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    "node",
    [
        f"{op}(x)"
        for op in [
            "Floor",
            "Ceil",
            "Round",
            "Sign",
            "Sin",
            "Cos",
            "Atan",
            "Softsign",
            "Selu",
            "Celu",
        ]
    ]
    + [f"{op}(x, z)" for op in ["Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"]]
    + ["ThresholdedRelu(x)", "IsNaN(x)", "IsInf(x)", "Cast <to = 9> (x)", "Pow(x, three)"],
)
def test_extreme_values(node):
    x = np.float32([*SPECIAL, *(9 * random(50)), *SPECIAL])
    text = f"g (float[n] x, float[n] z) => (y) <float three = {{3}}> {{ y = {node} }}"
    check(text, x=x, z=np.round(x))


@pytest.mark.parametrize("mask", [(), (70,), (33, 1), (19, 1, 1), (33, 70), (2, 19, 33, 70)])
@pytest.mark.parametrize("source", ["Identity(x)", "MaxPool <kernel_shape = [1,1]> (x)"])
def test_masks_broadcast_in_either_layout(mask, source):
    sizes = f"[{','.join(map(str, mask))}]" if mask else ""
    check(
        f"""g (float[2,19,33,70] x, bool{sizes} m) => (y, signs)
            <float low = {{-9}}, bool yes = {{1}}> {{
            p = {source}  n = Neg(p)  less = Less(n, p)  more = Not(less)  both = And(more, m)
            any = Or(both, less)  all = And(any, yes)  y = Where(all, n, low)
            picked = Where(m, p, low)  signs = Greater(picked, x) }}""",
        x=random(2, 19, 33, 70),
        m=np.asarray(random(*mask) > 0),
    )


@pytest.mark.parametrize("pipeline", ["default", "reference"])
def test_every_half_and_every_tie_between_two(pipeline):
    def cast(x, source, to):
        model = parse(f"g ({source}[n] x) => (y) {{ y = Cast <to = {to}> (x) }}")
        return load(model, pipeline=pipeline).run(None, {"x": x})[0]

    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        floats = halves.astype(np.float32)
        ties = np.append((floats[1:] + floats[:-1]) / 2, np.float32([65520, 1e9]))
        near = np.concatenate([floats, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
        rounded = near.astype(np.float16)
    np.testing.assert_array_equal(cast(halves, "float16", 1), floats, strict=True)
    np.testing.assert_array_equal(cast(near, "float", 10), rounded, strict=True)
