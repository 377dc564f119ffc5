"""The `com.microsoft` float ops, against ONNX Runtime."""

import numpy as np
import pytest

import graft
from plugins.frontends.onnx_models import run_in_onnxruntime
from plugins.passes.function_models import RNG, Call, values


def ms(op, *inputs, **attributes):
    return Call(f"com.microsoft.{op}", *inputs, **attributes)


def each(**calls):
    return pytest.mark.parametrize("call", calls.values(), ids=calls)


def ids(high, *shape):
    return RNG.integers(high, size=shape, dtype=np.int32)


X, ROW = values(2, 3, 8), values(8)
IMAGE, FILTER = values(1, 4, 6, 6), values(4, 2, 3, 3)
PADDING = np.int32([[1, 1, 0], [0, 1, 1]])
WORDS = ids(9, 2, 3)


@each(
    gelu=ms("Gelu", X),
    bias_gelu=ms("BiasGelu", X, ROW),
    fast_gelu=ms("FastGelu", X),
    fast_gelu_with_bias=ms("FastGelu", X, ROW),
    quick_gelu=ms("QuickGelu", X),
    silu=ms("QuickGelu", X, alpha=1.0),
    skip=ms("SkipLayerNormalization", X, values(3, 8), ROW),
    skip_sum=ms("SkipLayerNormalization", X, *values(1, 2, 3, 8), *values(3, 8), outputs="x__x"),
    skip_rms=ms("SkipSimplifiedLayerNormalization", X, X * X, *values(2, 8), epsilon=0.1),
    rms=Call("SimplifiedLayerNormalization", X, values(3, 8), axis=1, epsilon=0.1),
    embed=ms(
        "EmbedLayerNormalization",
        *(WORDS, ids(2, 2, 3), values(9, 8), values(5, 8), values(2, 8), *values(2, 8), PADDING),
        outputs="xxx",
    ),
    embed_at_positions=ms(
        "EmbedLayerNormalization",
        *(WORDS, None, values(9, 8), values(5, 8), None, *values(2, 8), None, ids(5, 1, 3)),
        outputs="xx",
    ),
    matmul=ms("FusedMatMul", X, values(5, 8), transB=1, alpha=0.5),
    matmul_of_vector=ms("FusedMatMul", ROW, values(8, 5), transA=1),
    matmul_batches=ms(
        "FusedMatMul", values(5, 2, 3, 4), values(6, 2, 3, 5),
        transA=1, transBatchA=1, transB=1, transBatchB=1,
    ),
    gemm=ms("FusedGemm", X[0], values(8, 8), ROW, activation="LeakyRelu", activation_alpha=0.3),
    conv=ms("FusedConv", IMAGE, FILTER, group=2, activation="Clip", activation_params=[-0.5, 1.0]),
    conv_with_sum=ms(
        "FusedConv", IMAGE, FILTER, values(4), values(1, 4, 6, 6),
        group=2, pads=[1] * 4, activation="HardSigmoid", activation_params=[0.3, 0.4],
    ),
)  # fmt: skip
def test_fused_layers(call):
    call.check()


def test_ops_that_onnx_runtime_has_only_for_gpus():
    def gelu(x):
        return ms("Gelu", x).expected()[0]

    ms("BiasAdd", X, ROW, X * X).check([X + ROW + X * X])
    ms("BiasSplitGelu", X, ROW).check([(X + ROW)[..., :4] * gelu((X + ROW)[..., 4:].copy())])
    weights = values(8, 8)
    ms("GemmFastGelu", X, weights, ROW).check(ms("FastGelu", X @ weights, ROW).expected())

    def last(image):
        return image.transpose(0, 2, 3, 1).copy()

    (y,) = Call("Conv", IMAGE, FILTER, group=2, strides=[1, 2]).expected()
    ms("NhwcConv", last(IMAGE), last(FILTER), group=2, strides=[1, 2]).check([last(y)])

    gamma, beta, bias, skip = values(4, 4)
    (y,) = Call("GroupNormalization", IMAGE, gamma, beta, num_groups=2).expected()
    ms("GroupNorm", IMAGE, gamma, beta, groups=2, activation=0, channels_last=0).check([y])
    silu = last(y / (1 + np.exp(-y)))
    ms("GroupNorm", last(IMAGE), gamma, beta, groups=2, activation=1).check([silu])
    operands = last(IMAGE) - skip - bias, gamma, beta, skip[None], bias
    ms("SkipGroupNorm", *operands, groups=2, activation=1, outputs="xx").check([silu, last(IMAGE)])


def projecting(*more, width=24, **attributes):
    return ms("Attention", X, values(8, width), values(width), *more, num_heads=2, **attributes)


def multi_head(*more, **attributes):
    return ms("MultiHeadAttention", X, *values(2, 2, 3, 8), *more, num_heads=2, **attributes)


def cross(query, *more, **attributes):
    keys, wider_values = values(2, 5, 8), values(2, 5, 12)
    return ms("MultiHeadAttention", query, keys, wider_values, *more, num_heads=2, **attributes)


@each(
    plain=projecting(scale=0.3),
    ends=projecting(np.int32([3, 1])),
    ends_and_starts=projecting(np.int32([3, 2, 1, 0])),
    padding=projecting(PADDING, mask_filter_value=-2.0),
    mask_for_each_query=projecting(np.int32([np.tri(3), np.tri(3).T])),
    widths=projecting(width=14, qkv_hidden_sizes=[4, 4, 6]),
    bias=projecting(None, None, values(1, 2, 3, 3)),
    causal=projecting(np.int32([3, 2]), unidirectional=1, outputs="xx"),
    past=projecting(np.int32([7, 6]), values(2, 2, 2, 4, 4), unidirectional=1, outputs="xx"),
    multi_head=multi_head(values(24), PADDING),
    multi_head_ends=multi_head(None, np.int32([2, 3]), values(2, 1, 3, 3), scale=0.7),
    multi_head_past=multi_head(
        values(24), None, None, *values(2, 2, 2, 5, 4), unidirectional=1, outputs="xxx"
    ),
    cross=cross(X, values(28)),
    causal_cross=cross(X, unidirectional=1),
    lone_query=cross(values(2, 1, 8), unidirectional=1),
    cached_cross=ms("MultiHeadAttention", X, *values(2, 2, 2, 5, 4), values(24), num_heads=2),
)
def test_attention(call):
    call.check()


def test_the_scores_of_attention():
    call = multi_head(None, PADDING, values(1, 2, 3, 3), outputs="xxxx")
    model = call.model()
    model.graph.output[3].type.tensor_type.elem_type = 1  # ONNX Runtime cannot infer it.
    call.check(run_in_onnxruntime(model, call.feeds))


def test_packed_operands_of_attention():
    q, k, v = parts = values(3, 2, 3, 8)
    expected = ms("MultiHeadAttention", q, k, v, num_heads=2).expected()
    packed = np.stack(parts.reshape(3, 2, 3, 2, 4), axis=3)
    ms("MultiHeadAttention", packed, num_heads=2).check(expected)
    ms("MultiHeadAttention", q, packed[..., 1:, :].copy(), num_heads=2).check(expected)


def grouped(tokens, lengths, *more, cache=None, packed=False, **attributes):
    """Four heads in two groups. `lengths` count each item's tokens after this step."""
    batch, total = len(lengths), max(lengths)
    qkv = [values(batch, tokens, heads * 32) for heads in (4, 2, 2)]
    return ms(
        "GroupQueryAttention",
        *((np.concatenate(qkv, -1), None, None) if packed else qkv),
        *([None] * 2 if cache is None else values(2, batch, 2, cache, 32)),
        *(np.int32(lengths) - 1, np.int32(total), *more),
        num_heads=4,
        kv_num_heads=2,
        outputs="xxx",
        **attributes,
    )


ANGLES = values(2, 16, 16)


@each(
    prompt=grouped(5, [5, 5]),
    empty_cache=grouped(5, [5], cache=0, packed=True, scale=0.1),
    step=grouped(1, [7, 7], cache=6),
    next_prompt=grouped(3, [7], *ANGLES, cache=4, do_rotary=1),
    rotary_prompt=grouped(5, [5, 5], *ANGLES, do_rotary=1, rotary_interleaved=1, packed=True),
    partly_rotary=grouped(1, [7], *values(2, 16, 8), cache=6, do_rotary=1),
    positions=grouped(1, [7, 7], *ANGLES, np.int64([[9], [2]]), cache=6, do_rotary=1),
    prompt_positions=grouped(3, [3], *ANGLES, np.int64([[4, 9, 2]]), do_rotary=1),
    window=grouped(6, [6], local_window_size=2),
    window_in_step=grouped(1, [7], cache=6, local_window_size=3),
    softcap=grouped(4, [4], softcap=0.5),
    bias=grouped(2, [6], None, None, None, values(1, 4, 2, 6), cache=4),
    smooth=grouped(4, [4], smooth_softmax=1),
    sinks=grouped(4, [4], None, None, None, None, values(4)),
)
def test_group_query_attention(call):
    call.check()


@pytest.mark.parametrize(("tokens", "cache"), [(1, 6), (1, 12), (7, 12)])
def test_each_item_of_a_batch_has_its_own_length(tokens, cache):
    lengths = [7, 4]
    call = grouped(tokens, lengths, *ANGLES, cache=cache, do_rotary=1)
    for ours, theirs in zip(call.run(), call.expected(), strict=True):
        assert ours.shape == theirs.shape
        for a, b, length in zip(ours, theirs, lengths, strict=True):
            np.testing.assert_allclose(a[..., :length, :], b[..., :length, :], 1e-4, 2e-6)


@each(
    heads_first=ms("RotaryEmbedding", values(2, 3, 4, 32), np.int64([5]), *ANGLES),
    partly=ms(
        "RotaryEmbedding", values(2, 2, 96), np.int64([[3, 1], [0, 15]]), *ANGLES,
        num_heads=2, rotary_embedding_dim=32,
    ),
    heads_from_the_cache=ms(
        "RotaryEmbedding", values(2, 2, 96), np.int64([0]), *ANGLES, interleaved=1
    ),
)  # fmt: skip
def test_rotary_embedding(call):
    call.check()


def test_recurrent_layers():
    operands = *values(3, 2, 5, 8), values(2, 2, 4, 4), -abs(values(2, 5, 2)), values(2, 5, 2)
    ms("LinearAttention", *operands, q_num_heads=2, kv_num_heads=2, outputs="xx").check()
    operands = X, values(3, 1, 4), values(3), values(2, 3, 3)
    call = ms("CausalConvWithState", *operands, activation="silu", ndim=1, outputs="xx")
    call.check(known=("values", "shapes"))


@pytest.mark.parametrize(
    ("call", "op"),
    [
        (projecting(PADDING), "graft.Attention"),
        (multi_head(None, None, None, *values(2, 2, 2, 5, 4), unidirectional=1), "graft.Attention"),
        (grouped(1, [7], *ANGLES, cache=6, do_rotary=1), "graft.Attention"),
        (ms("SkipLayerNormalization", X, X, ROW, ROW), "LayerNormalization"),
        (ms("SkipSimplifiedLayerNormalization", X, X, ROW), "RMSNormalization"),
        (ms("FastGelu", X), "Gelu"),
    ],
)
def test_runs_on_a_fused_kernel(call, op, tmp_path):
    assert call.executors(tmp_path)[op] == "simd"


REFUSED = {
    '"do_rotary" is implemented only': projecting(do_rotary=1),
    '"past_present_share_buffer"': projecting(past_present_share_buffer=1),
    "padding mask of int32": projecting(ids(2, 2, 1, 3, 3)),
    "negative size": projecting(ids(2, 8)),
    "does not split": ms("MultiHeadAttention", X, X, X, num_heads=3),
    '"past_sequence_length"': multi_head(*[None] * 5, np.int32([1])),
    '"k_quant_type"': grouped(1, [1], k_quant_type="PER_TENSOR"),
    '"q_norm_weight"': grouped(1, [1], *[None] * 7, *values(2, 32)),
    '"scale"': ms("RotaryEmbedding", values(1, 1, 32), np.int64([0]), *ANGLES, scale=2.0),
    "output 1 is not implemented": ms("SkipLayerNormalization", X, X, ROW, outputs="xx"),
    'activation "Cos"': ms("FusedGemm", X[0], values(8, 8), activation="Cos"),
}


@pytest.mark.parametrize(("message", "call"), REFUSED.items(), ids=REFUSED)
def test_what_is_not_implemented_is_refused_by_name(message, call):
    with pytest.raises(graft.Error, match=message):
        call.run()
