"""Each translation gives TensorFlow's answer, with sizes that are fixed and sizes that are not."""

import numpy as np
import pytest

from plugins.frontends.frozen import assert_agrees, freeze, functional, graph_of, tf
from plugins.frontends.onnx_models import random

pytestmark = pytest.mark.full

raw, nn, v1 = tf.raw_ops, tf.nn, tf.compat.v1
X, IMAGE, VOLUME = random(4, 5, 6), random(2, 9, 8, 4), random(1, 5, 4, 6, 3)
Y, GAIN = random(5, 6), random(4) + 2
INTS = np.array([-7, -6, -1, 0, 5, 9], np.int32)
BOXES = np.concatenate([random(30, 2), random(31, 2)[1:] + 1], axis=1) / 2
SCORES = random(30)
CASES = {}


def case(name, function, *inputs, tolerance=1e-5):
    assert name not in CASES
    CASES[name] = function, [np.asarray(x) for x in inputs], tolerance


def each(ops, **options):
    """Applies all the named ops to the same inputs."""
    return lambda *xs: [
        getattr(raw, op)(**dict(zip("xy", xs, strict=False)), **options) for op in ops.split()
    ]


def ints(*items):
    return np.array(items, np.int32)


case("unary", each("Abs Acos Asin Asinh Atan Atanh Ceil Cos Cosh Erf Erfc Exp Floor Inv Neg"), X)
case("more-unary", each("Rint Round Sigmoid Sign Sin Sinh Square Tan Tanh Reciprocal"), X * 3)
case("positive", each("Acosh Log Rsqrt Sqrt"), X + 2)
case("near-zero", each("Log1p Expm1"), X * 1e-6)
case("far-from-zero", each("Log1p Expm1"), X + 1)
case("special", each("IsNan IsInf IsFinite"), np.float32([1, np.nan, np.inf, -np.inf]))
case("binary", each("Add AddV2 Sub Mul Div RealDiv Maximum Minimum SquaredDifference"), X, Y)
case("pow", each("Pow"), X + 2, Y)
case("compare", each("Less LessEqual Greater GreaterEqual Equal NotEqual"), INTS, INTS[:, None])
case("logic", each("LogicalAnd LogicalOr"), X > 0, Y > 0)
case("bits", each("BitwiseAnd BitwiseOr BitwiseXor"), INTS, INTS[:, None])
DIVISIONS = "FloorDiv FloorMod TruncateDiv TruncateMod Mod"
case("integer-division", each(DIVISIONS), INTS, ints(-3, 2)[:, None])
case("float-division", each(DIVISIONS), INTS.astype("f"), np.float32([[-3], [2.5]]))
case("no-nan", each("DivNoNan MulNoNan"), X, INTS.astype("f"))
for f in (nn.relu, nn.relu6, nn.elu, nn.selu, nn.softplus, nn.softsign, nn.leaky_relu, nn.gelu):
    case(f.__name__, f, X * 8)
case("silu", nn.silu, X)
case("softmax", lambda x: [nn.softmax(x), nn.log_softmax(x)], X)
case("clip", lambda x: raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=0.2), X)
case("cast", lambda x: [tf.cast(x, t) for t in (tf.int32, tf.bool, tf.half, tf.double)], X * 9)
case("add_n", lambda x: tf.add_n([x, x * x, x]), X)
for f in (tf.reduce_sum, tf.reduce_mean, tf.reduce_prod, tf.reduce_max, tf.reduce_min):
    case(f.__name__, lambda x, f=f: [f(x), f(x, -1), f(x, [0, 2], True), f(x, [])], X + 1)
case("any-all", lambda x: [tf.reduce_any(x, 0), tf.reduce_all(x, 0)], X > 0)
case("arg", lambda x: [tf.argmax(x, 1), tf.argmin(x, -1, tf.int32)], X)
case("scan", lambda x: [tf.cumsum(x, 1, True), tf.math.cumprod(x, -1, reverse=True)], X)
case("matmul", lambda y: [tf.matmul(y, y, True), tf.matmul(y, y, False, True), y @ Y.T], Y)
case("batch-matmul", lambda x: [tf.matmul(x, x, True), tf.matmul(x, Y, False, True)], X)
case("einsum", lambda x: [tf.einsum("abc,bc->ac", x, Y), tf.tensordot(x, Y.T, 1)], X)

case("shapes", lambda x: [tf.shape(x), tf.size(x), tf.rank(x), tf.shape_n([x, x], tf.int64)], X)
case("fill", lambda x: [tf.zeros_like(x), tf.ones_like(x), tf.fill(tf.shape(x), x[0, 0, 0])], X)
case("range", lambda x: tf.range(x[0], x[-1], 3), INTS)
case("reshape", lambda x: [tf.reshape(x, [-1, 3]), tf.squeeze(tf.expand_dims(x, -2), [2])], X)
case("reshape-empty", lambda x: tf.reshape(x[:0], [5, 0]), X)
case("transpose", lambda x: [tf.transpose(x, [1, 2, 0]), tf.transpose(x)], X)
case("join", lambda x: [tf.concat([x, -x], -1), tf.stack([x, -x], -2), tf.unstack(x, 5, 1)], X)
case("split", lambda x: [tf.split(x, 3, 2), tf.split(x, [1, -1, 2], 1)], X)
case("repeat", lambda y: [tf.tile(y, [2, 3]), tf.broadcast_to(y, [2, 5, 6])], Y)
case(
    "slice", lambda x, n: [tf.slice(x, [1, 0, 2], [2, -1, 3]), tf.slice(x, n, n)], X, ints(1, 2, 3)
)
SLICES = [
    np.s_[1:3, ::2, -1],
    np.s_[::-1, 3:0:-2, :-7:-1],
    np.s_[..., None, 2],
    np.s_[None, -1, ..., 1, :2, None],
    np.s_[0, 1, 2],
    np.s_[..., 1, -2],
    np.s_[:, 9:, 2:99],
    np.s_[...],
]
case("strided-slice", lambda x: [x[index] for index in SLICES], X)
case("fed-slice", lambda x, n: [x[n[0] :, :: n[1], n[2]], x[: n[0], n[2]]], X, ints(1, -2, -1))
case("reverse", lambda x: tf.reverse(x, [0, -1]), X)
case("reverse-sequence", lambda x, n: tf.reverse_sequence(x, n, 1, 0), X, ints(5, 0, 2, 3))
case("reverse-time-major", lambda x, n: tf.reverse_sequence(x, n, 0, 1), X, ints(4, 0, 2, 3, 1))
case("select", lambda x: [v1.where(x[:, 0, 0] > 0, x, -x), tf.where(Y > 0, x, 0.0)], X)
case("where", lambda x: tf.where(x > 0), X)
case("boolean-mask", lambda x: tf.boolean_mask(x, tf.constant([True, False, True, True])), X)
PAIRS = ints([0, 1], [3, 2], [0, 1], [2, 2])
case("gather", lambda x, n: [tf.gather(x, n, axis=-1), tf.gather_nd(x, n)], X, PAIRS)
case("gather-batched", lambda x, n: tf.gather(x, n, axis=1, batch_dims=1), X, PAIRS)
case("scatter", lambda n: tf.scatter_nd(n, GAIN, [4, 3]), PAIRS)
case("scatter-update", lambda y: tf.tensor_scatter_nd_update(y, PAIRS[:2], GAIN[:2]), Y)
case("one-hot", lambda n: [tf.one_hot(n, 7), tf.one_hot(n, 6, 2, -1, axis=0)], INTS)
case("pad", lambda x, n: [tf.pad(x, n), tf.pad(x, PAIRS, constant_values=2)], IMAGE, PAIRS)
case("mirror-pad", lambda x: [tf.pad(x, PAIRS, mode) for mode in ("REFLECT", "SYMMETRIC")], IMAGE)
case("top-k", lambda x, k: [nn.top_k(x, k), raw.TopKV2(input=x, k=1)], X, np.int32(3))
case("unique", lambda n: [tf.unique(n), tf.unique_with_counts(n)], ints(4, 1, 4, 2, 1, 4))

W = random(3, 2, 4, 6)
for mode in ("SAME", "VALID"):
    case(f"conv-{mode}", lambda x, p=mode: nn.conv2d(x, W, [2, 3], p), IMAGE)
    case(f"dilated-{mode}", lambda x, p=mode: nn.conv2d(x, W, 1, p, dilations=2), IMAGE)
    case(f"atrous-{mode}", lambda x, p=mode: nn.atrous_conv2d(x, W, 2, p), IMAGE)
    case(f"depthwise-{mode}", lambda x, p=mode: nn.depthwise_conv2d(x, W, [1, 2, 2, 1], p), IMAGE)
    case(
        f"conv3d-{mode}", lambda x, p=mode: nn.conv3d(x, random(2, 3, 2, 3, 4), [1] * 5, p), VOLUME
    )
    case(
        f"pools-{mode}",
        lambda x, p=mode: [nn.max_pool2d(x, 3, 2, p), nn.avg_pool2d(x, 3, 2, p)],
        IMAGE,
    )
    case(
        f"pools3d-{mode}",
        lambda x, p=mode: [nn.max_pool3d(x, 2, 2, p), nn.avg_pool3d(x, 2, 2, p)],
        VOLUME,
    )
    for stride in (2, 3):

        def there_and_back(x, p=mode, s=stride):
            return nn.conv2d_transpose(nn.conv2d(x, W, s, p), W, tf.shape(x), s, p)

        case(f"deconv-{mode}-{stride}", there_and_back, IMAGE)
EXPLICIT = [[0, 0], [1, 2], [0, 1], [0, 0]]
case("conv-explicit", lambda x: nn.conv2d(x, W, 1, EXPLICIT), IMAGE)
case("deconv-explicit", lambda x: there_and_back(x, EXPLICIT, 2), IMAGE)
case("conv-grouped", lambda x: nn.conv2d(x, W[:, :, :2], 1, "SAME"), IMAGE)
case("conv1d", lambda x: nn.conv1d(x, random(3, 6, 2), 2, "SAME"), X)
case("bias", lambda x: [nn.bias_add(x, GAIN), nn.bias_add(x, random(9), "NCHW")], IMAGE)
case("lrn", lambda x: [nn.lrn(x), nn.lrn(x, 1, 2.0, 0.3, 0.75)], IMAGE)
case("blocks", lambda x: [nn.depth_to_space(x, 2), nn.space_to_depth(x[:, 1:], 2)], IMAGE)
case("to-batch", lambda x: tf.space_to_batch(x, [3, 2], [[1, 2], [0, 0]]), IMAGE)
case("to-space", lambda x: tf.batch_to_space(x, [2], [[1, 2]]), X)
for training in (False, True):

    def batch_norm(x, training=training):
        y = v1.nn.fused_batch_norm(
            x, GAIN, -GAIN, GAIN / 9, GAIN, is_training=training, exponential_avg_factor=0.25
        )
        return y if training else y[0]

    case(f"batch-norm-{training}", batch_norm, IMAGE)
for convention in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
    # TensorFlow takes its cubic weights from a table of 1024 steps.
    for op, tolerance in (("NearestNeighbor", 0), ("Bilinear", 1e-5), ("Bicubic", 3e-3)):

        def resize(x, size, op=op, convention=convention):
            sizes = (size, [4, 16], [1, 3])
            return [getattr(raw, f"Resize{op}")(images=x, size=s, **convention) for s in sizes]

        case("-".join([op, *convention]), resize, IMAGE, ints(17, 5), tolerance=tolerance)
for method in ("bilinear", "nearest"):

    def crop(x, boxes, method=method):
        return tf.image.crop_and_resize(x, boxes, np.arange(30) % 2, [3, 4], method, 0.5)

    case(f"crop-{method}", crop, IMAGE, BOXES)


def suppress(boxes, scores):
    v2 = {"boxes": boxes, "scores": scores, "max_output_size": 20, "iou_threshold": 0.3}
    v3 = v2 | {"score_threshold": 0.1}
    return [
        raw.NonMaxSuppression(**v2),
        raw.NonMaxSuppressionV2(**v2),
        raw.NonMaxSuppressionV3(**v3),
        [*raw.NonMaxSuppressionV4(**v3, pad_to_max_output_size=True)],
        [*raw.NonMaxSuppressionV5(**v3, soft_nms_sigma=0.0)],
    ]


case("nms", suppress, BOXES, SCORES)


@pytest.mark.parametrize("sizes", ["fixed", "free"])
@pytest.mark.parametrize("name", CASES)
def test_op(name, sizes):
    function, inputs, tolerance = CASES[name]
    specs = [tf.TensorSpec(x.shape, x.dtype) for x in inputs]
    if sizes == "free":
        specs[0] = tf.TensorSpec(
            [None] * (inputs[0].ndim - 1) + [inputs[0].shape[-1]], specs[0].dtype
        )
    assert_agrees(*graph_of(function, *specs), inputs, tolerance)


@pytest.mark.parametrize("name", ["strided-slice", "select", "batch-matmul", "reverse-sequence"])
def test_unknown_rank(name):
    function, inputs, tolerance = CASES[name]
    specs = [tf.TensorSpec(None, x.dtype) for x in inputs]
    assert_agrees(*graph_of(function, *specs), inputs, tolerance)


def branches(x, n):
    chosen = tf.switch_case(n, [lambda: x + 1, lambda: x @ Y.T @ Y, lambda: -x])
    return tf.cond(n > 0, lambda: tf.transpose(nn.top_k(chosen, 2)[1]), lambda: tf.shape(x)[None])


def growing_loop(x, n):
    def body(i, rows):
        return i + 1, tf.concat([rows, tf.cond(i > 0, lambda: rows[-1:] * 2, lambda: x)], 0)

    shapes = tf.TensorShape([]), tf.TensorShape([None, 6])
    return tf.while_loop(lambda i, _: i < n, body, (0, x[:0]), shapes)[1]


def ragged_array(x, n):
    array = tf.TensorArray(tf.float32, 0, True, infer_shape=False, element_shape=[None, 6])
    loop = lambda i, a: (i + 1, a.write(i, x[: i + 1]))  # noqa: E731
    array = tf.while_loop(lambda i, _: i <= n, loop, (0, array))[1]
    return array.concat(), array.size()


def nested_calls(x, n):
    inner = tf.function(lambda y: nn.top_k(y, n + 1))
    with tf.control_dependencies([tf.Assert(n >= 0, ["negative", n])]):
        return tf.function(lambda y: inner(y * 2)[::-1])(x)


def scans(x, n):
    return tf.scan(lambda total, row: total / 2 + row, x[: n + 1]), tf.map_fn(tf.reduce_max, x)


def dropout(x, n):
    rate = tf.cast(n // 9, tf.float32)
    return nn.dropout(x, rate), tf.cond(n > 9, lambda: nn.dropout(x, 0.5), lambda: x)


@pytest.mark.parametrize("form", [graph_of, functional, freeze])
@pytest.mark.parametrize(
    "function", [branches, growing_loop, ragged_array, nested_calls, scans, dropout]
)
def test_control_flow(function, form):
    specs = tf.TensorSpec([None, 6]), tf.TensorSpec([], tf.int32)
    model = form(function, *specs)
    for n in (0, 1, 4):
        assert_agrees(*model, [Y, np.int32(n)], 1e-5)
