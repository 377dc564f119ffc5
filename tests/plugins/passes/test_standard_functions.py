"""ONNX's functions, where its own cases are silent: unknown shapes, edge values, bad operands."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import graft
from plugins.frontends.onnx_models import assert_close, load, parse
from plugins.passes.function_models import RNG, Call, values

EVERY_LEVEL = ("values", "shapes", "ranks", "types")
LABELS = np.int64([[0, 2], [-5, 1], [3, 3]])


def attention(*more, kv_heads=2, **attributes):
    qkv = values(2, 4, 3, 8), values(2, kv_heads, 3, 8), values(2, kv_heads, 3, 6)
    return Call("Attention", *qkv, *more, **attributes)


def past(tokens):
    return values(2, 2, tokens, 8), values(2, 2, tokens, 6)


CALLS = {
    "grouped heads": attention(),
    "one group": attention(kv_heads=1, scale=0.3),
    "causal with a past": attention(None, *past(5), is_causal=1, outputs="xxx"),
    "empty past": attention(None, *past(0), is_causal=1, outputs="xxx"),
    "a mask for each head": attention(values(4, 3, 3), softcap=0.5),
    "a row that sees no key": attention(np.tri(3, k=-1, dtype=bool)),
    "weights": attention(np.tri(3, dtype=bool), outputs="x__x", qk_matmul_output_mode=3),
    "padding": attention(None, None, None, np.int64([2, 3])),
    "rotary": Call("RotaryEmbedding", values(2, 3, 4, 8), values(2, 4, 4), values(2, 4, 4)),
    "partly interleaved": Call(
        "RotaryEmbedding",
        *(values(2, 3, 4, 8), values(9, 2), values(9, 2), RNG.integers(9, size=(2, 4))),
        interleaved=1,
        rotary_embedding_dim=4,
    ),
    "crop and pad": Call("CenterCropPad", values(5, 4, 3), np.int64([8, 2]), axes=[-1, 0]),
    "normalise": Call("MeanVarianceNormalization", values(5, 4, 3), axes=[0, 2]),
    "window": Call("BlackmanWindow", np.int32(7), periodic=0),
    "ignored labels": Call("SoftmaxCrossEntropyLoss", values(3, 4, 2), LABELS, ignore_index=-5),
    "weighted": Call(
        "NegativeLogLikelihoodLoss", values(3, 4, 2), LABELS, values(4) + 2, ignore_index=-5
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_needs_no_shapes(call):
    call.check(known=EVERY_LEVEL)


def test_attention_with_heads_side_by_side():
    qkv = values(2, 60, 32), values(2, 70, 16), values(2, 70, 12)
    Call("Attention", *qkv, values(2, 1, 60, 70), q_num_heads=4, kv_num_heads=2).check()


def test_a_scale_of_zero_averages_the_values():
    q, k, v = values(3, 1, 2, 3, 4)
    Call("Attention", q, k, v, scale=0.0).check([v.mean(2, keepdims=True).repeat(3, 2)])


def test_a_modifier_of_flex_attention_may_read_outer_values():
    model = parse("""
        g (float[2,4,n,8] q, float[2,2,n,8] kv, float[n,n] mask) => (float[2,4,n,8] y) {
          y = ai.onnx.preview.FlexAttention(q, kv, kv) <
            score_mod = add_mask (float[b,h,l,s] scores) => (float[b,h,l,s] masked) {
              masked = Add(scores, mask)
            }>
        }""")
    model.opset_import.add(domain="ai.onnx.preview", version=1)
    q, kv, mask = values(2, 4, 3, 8), values(2, 2, 3, 8), values(3, 3)
    actual = load(model).run(None, {"q": q, "kv": kv, "mask": mask})
    assert_close(actual, Call("Attention", q, kv, kv, mask).expected())


def test_linear_attention_needs_no_shapes():
    operands = values(2, 5, 12), values(2, 5, 6), values(2, 5, 8), None, -abs(values(2, 5, 6))
    call = Call(
        "LinearAttention", *operands, values(2, 5, 2), q_num_heads=4, kv_num_heads=2, outputs="xx"
    )
    model = call.model()
    model.opset_import[0].version = 27
    call.check(ReferenceEvaluator(model).run(None, call.feeds), EVERY_LEVEL)


def test_the_only_point_of_an_aligned_grid_is_the_centre():
    theta = values(2, 2, 3)
    call = Call("AffineGrid", theta, np.int64([2, 1, 1, 1]), align_corners=1)
    call.check([theta[:, None, None, :, 2]], ("values", "shapes"))


def test_bernoulli_draws_ones_with_the_given_probability():
    p = np.float32([[0], [0.2], [1]]).repeat(10000, 1)
    (drawn,) = Call("Bernoulli", p, dtype=9, seed=1.0).run()
    assert drawn.dtype == bool
    assert drawn.mean(1).tolist() == [0, pytest.approx(0.2, abs=0.02), 1]


@pytest.mark.parametrize("name", ["grouped heads", "causal with a past", "padding"])
def test_attention_runs_on_the_fused_kernel(name, tmp_path):
    executors = CALLS[name].executors(tmp_path)
    assert executors["graft.Attention"] == "simd"
    assert not {"Softmax", "Expand"} & executors.keys()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (attention(kv_heads=3), "4 heads do not split into 3 groups"),
        (attention(kv_heads=0), "4 heads do not split into 0 groups"),
        (attention(None, past(1)[0]), "must come together"),
        (attention(values(3, 4)), "does not broadcast"),
        (attention(qk_matmul_output_mode=4), "qk_matmul_output_mode"),
        (Call("Attention", *values(3, 1, 2, 8), q_num_heads=0, kv_num_heads=1), "q_num_heads"),
        (Call("RotaryEmbedding", values(1, 1, 2, 8), *values(2, 1, 2, 3)), "pair of 8"),
        (Call("NegativeLogLikelihoodLoss", values(3, 4, 2), LABELS), "-5"),
        (Call("NegativeLogLikelihoodLoss", values(3, 4, 5), LABELS), "target"),
        (Call("CenterCropPad", values(2, 2), np.int64([3])), "one size for each axis"),
        (Call("AffineGrid", values(1, 2, 3), np.int64([1, 1, 2, 2, 2])), "theta"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_bad_operands_are_refused(call, message):
    with pytest.raises(graft.Error, match=message):
        call.run()
