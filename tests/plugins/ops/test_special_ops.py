"""Sequences, text, signals and sampling, in the variants that ONNX's own cases leave out."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import graft
from plugins.frontends.onnx_models import (
    assert_agrees_with_onnxruntime,
    assert_close,
    load,
    model_of,
    parse,
    random,
    run,
)


def single(op, *inputs, outputs=1, **attributes):
    """A model of one node, and its feeds. None omits an input."""
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(inputs)]
    feeds = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op, names, results, **attributes)
    return model_of([node], feeds, results, opset=24 if op == "TensorScatter" else 21), feeds


def apply(op, *inputs, **attributes):
    model, feeds = single(op, *inputs, **attributes)
    return run(model, **feeds)[0]


def agrees(op, *inputs, **attributes):
    model, feeds = single(op, *inputs, **attributes)
    assert_agrees_with_onnxruntime(model, **feeds)


def combinations(*choices):
    return list(itertools.product(*choices))


def words(*items):
    return np.array(items, object)


IMAGE = random(2, 12, 9, 7)
BOXES = np.float32([[0, 0, 6, 8], [1.2, 2.7, 3.1, 3.0], [-4, -3, 12, 20], [5, 5, 5, 5]])
BATCHES = np.int64([1, 0, 1, 0])


@pytest.mark.parametrize(
    ("mode", "padding", "corners"),
    combinations(["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1]),
)
def test_grid_sample(mode, padding, corners):
    settings = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    agrees(
        "GridSample", IMAGE + 4, random(2, 20, 30, 2) * (1 if padding == "zeros" else 3), **settings
    )
    if mode != "cubic":
        agrees("GridSample", random(1, 2, 3, 4, 5), random(1, 3, 2, 6, 3) * 2, **settings)


def test_grid_sample_of_strings_and_wild_places():
    grid = np.float32([[[-0.5], [0.5], [np.nan], [np.inf], [-1e30]]])
    picked = apply("GridSample", words("a", "b")[None, None], grid, mode="nearest")
    assert picked.tolist() == [[["a", "b", "", "", ""]]]
    assert apply("GridSample", np.float32([[[np.inf, 1]]]), grid[:, 2:]).tolist() == [[[0, 0, 0]]]


@pytest.mark.parametrize(
    ("mode", "origin", "ratio"),
    combinations(["avg", "max"], ["half_pixel", "output_half_pixel"], [0, 1, 3]),
)
def test_roi_align(mode, origin, ratio):
    settings = {"mode": mode, "coordinate_transformation_mode": origin, "sampling_ratio": ratio}
    agrees(
        "RoiAlign",
        IMAGE,
        BOXES,
        BATCHES,
        output_height=3,
        output_width=2,
        spatial_scale=0.9,
        **settings,
    )


def test_max_roi_pool():
    rois = np.column_stack([BATCHES, BOXES]).astype(np.float32)
    agrees("MaxRoiPool", IMAGE, rois, pooled_shape=[3, 2], spatial_scale=0.9)


@pytest.mark.parametrize("spatial", [(6, 5), (4, 5, 3)])
def test_deform_conv_without_offsets_is_a_convolution(spatial):
    rank = len(spatial)
    x, w = random(2, 6, *spatial), random(4, 3, *[2] * rank)
    settings = {"group": 2, "pads": [1] * rank + [0] * rank, "strides": [2] + [1] * (rank - 1)}
    expected = apply("Conv", x, w, random(4), **settings)
    offsets = np.zeros((2, rank * 2**rank, *expected.shape[2:]), np.float32)
    assert_close([apply("DeformConv", x, w, offsets, random(4), **settings)], [expected])


def test_deform_conv():
    inputs = (
        random(2, 6, 5, 4),
        random(4, 3, 2, 2),
        random(2, 24, 5, 2) * 2,
        None,
        random(2, 12, 5, 2),
    )
    model, feeds = single(
        "DeformConv", *inputs, group=2, offset_group=3, pads=[1, 0, 0, 0], dilations=[1, 2]
    )
    assert_close(run(model, **feeds), ReferenceEvaluator(model).run(None, feeds))


@pytest.mark.parametrize("length", [1, 2, 7, 12, 17, 64, 143, 400, 1009])
def test_dft(length):
    x = random(2, length, 3, 2, dtype=np.float64)
    numbers = x[..., 0] + 1j * x[..., 1]

    def dft(x, length=None, **attributes):
        y = apply("DFT", x, length, 1, **attributes)
        return y[..., 0] if y.shape[-1] == 1 else y[..., 0] + 1j * y[..., 1]

    for actual, expected in [
        (dft(x), np.fft.fft(numbers, axis=1)),
        (dft(x, 10, inverse=1), np.fft.ifft(numbers, 10, axis=1)),
        (dft(x[..., :1], onesided=1), np.fft.rfft(numbers.real, axis=1)),
        (dft(x, 9, onesided=1, inverse=1), np.fft.irfft(numbers, 9, axis=1)),
        (dft(x, length + 1, onesided=1, inverse=1), np.fft.irfft(numbers, length + 1, axis=1)),
    ]:
        np.testing.assert_allclose(actual, expected, atol=1e-11, strict=True)


@pytest.mark.parametrize("shape", [(2, 2000), (2, 2000, 1)])
def test_stft(shape):
    x, window = random(*shape), random(400)
    frames = np.lib.stride_tricks.sliding_window_view(x.reshape(2, -1), 400, axis=1)[:, ::160]
    y = apply("STFT", x, 160, window)
    expected = np.fft.rfft(frames.astype(np.float64) * window)
    np.testing.assert_allclose(y[..., 0] + 1j * y[..., 1], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("MelWeightMatrix", [40, 400, 16000, np.float32(20), np.float32(7600)], {}),
        ("Det", [random(3, 11, 11)], {}),
        ("GlobalLpPool", [IMAGE], {"p": 3}),
        ("EyeLike", [random(3, 5)], {"k": -1, "dtype": 7}),
        ("ReverseSequence", [IMAGE, np.int64([12, 5])], {"batch_axis": 0, "time_axis": 1}),
        (
            "Col2Im",
            [random(2, 12, 20), np.int64([7, 6]), np.int64([3, 2])],
            {"strides": [2, 1], "pads": [2, 0, 1, 1], "dilations": [1, 2]},
        ),
        (
            "TensorScatter",
            [IMAGE, random(2, 12, 4, 7), np.int64([7, 20])],
            {"mode": "circular"},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_numbers(op, inputs, attributes):
    agrees(op, *inputs, **attributes)


@pytest.mark.parametrize(
    ("image", "block"),
    [
        ([56, 58], [2, 2]),
        ([56, 57], [2, 2]),
        ([6, 2], [2, 2]),
        ([5, 18], [1, 2]),
        ([4, 6, 10], [2, 3, 2]),
        ([6, 9], [2, 3]),
    ],
)
def test_col2im_of_blocks_that_do_not_overlap(image, block):
    columns = random(2, 24 * np.prod(block), np.prod(np.floor_divide(image, block)))
    agrees("Col2Im", columns, np.int64(image), np.int64(block), strides=block)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
def test_other_floats_are_rounded_once(dtype):
    for op, inputs in [
        ("GridSample", [IMAGE, random(2, 3, 3, 2)]),
        ("RoiAlign", [IMAGE, BOXES, BATCHES]),
        ("DFT", [IMAGE[..., :2]]),
        ("Det", [IMAGE[..., :3, :3]]),
    ]:
        narrow = [x.astype(dtype) if x.dtype == np.float32 else x for x in inputs]
        wide = [x.astype(np.float64) if x.dtype == dtype else x for x in narrow]
        actual = apply(op, *narrow)
        assert actual.dtype == dtype
        tolerance = float(ml_dtypes.finfo(dtype).eps)
        np.testing.assert_allclose(actual.astype(float), apply(op, *wide), tolerance, 1e-6)


def test_gemm_of_integers():
    a, b, c = np.int64([[2**60 + 1, -3]]), np.int64([[1], [2]]), np.int64([5])
    assert apply("Gemm", a, b, c, alpha=-2.0).item() == -(2**61) + 15
    assert apply("Gemm", np.int32([[3]]), np.int32([[-5]]), alpha=0.5).item() == -7


def test_the_determinant_of_a_large_matrix():
    x = random(50, 50, dtype=np.float64)
    np.testing.assert_allclose(apply("Det", x), np.linalg.det(x), rtol=1e-10)


def test_a_singular_matrix_has_no_volume():
    assert apply("Det", np.float32([[0, 1, 2], [0, 3, 4], [0, 5, 7]])) == 0


def test_random_draws():
    assert abs(apply("RandomUniform", shape=[9999], low=2.0, high=4.0, seed=1.0).mean() - 3) < 0.05
    assert abs(apply("RandomNormal", shape=[99, 99], scale=2.0, dtype=11, seed=1.0).std() - 2) < 0.1
    logits = np.float32([[100, -np.inf, 100 + np.log(3)]])
    draws = apply("Multinomial", logits, sample_size=9999, seed=1.0)
    assert draws.dtype == np.int32
    np.testing.assert_allclose(np.bincount(draws[0]) / 9999, [0.25, 0, 0.75], rtol=0.1)


@pytest.mark.parametrize(("delimiter", "cuts"), combinations([None, " ", ", "], [None, 0, 1, 5]))
def test_string_split(delimiter, cuts):
    texts = ["", " ", "a", " a,  b\tc, ", "a, , b "]
    model, feeds = single(
        "StringSplit", words(*texts), outputs=2, delimiter=delimiter, maxsplit=cuts
    )
    parts, counts = run(model, **feeds)
    expected = [text.split(delimiter, -1 if cuts is None else cuts) for text in texts]
    assert [row[:count].tolist() for row, count in zip(parts, counts, strict=True)] == expected


def test_string_normalizer_knows_unicode():
    x = words("École", "", "ÜBER", "Дом")
    kept = apply("StringNormalizer", x, stopwords=["über"], case_change_action="UPPER")
    assert kept.tolist() == ["ÉCOLE", "", "ДОМ"]


def test_a_pattern_that_would_backtrack():
    matches = apply("RegexFullMatch", words("a" * 9999, "aab"), pattern="(a+)+b")
    assert matches.tolist() == [False, True]


@pytest.mark.parametrize(("mode", "shortest"), combinations(["TF", "IDF", "TFIDF"], [1, 2]))
@pytest.mark.parametrize("as_strings", [False, True])
def test_tf_idf(mode, shortest, as_strings):
    x = np.random.default_rng(0).integers(0, 4, (3, 30))
    pool = [0, 2, 0, 1, 1, 1, 2, 0, 0, 1, 2]
    pooled = {"pool_strings": [*map(str, pool)]} if as_strings else {"pool_int64s": pool}
    agrees(
        "TfIdfVectorizer",
        x.astype(str).astype(object) if as_strings else x,
        mode=mode,
        min_gram_length=shortest,
        max_gram_length=3,
        max_skip_count=2,
        ngram_counts=[0, 2, 8],
        ngram_indexes=[5, 0, 3, 1, 2, 4],
        weights=[0.5, 1.0, 2.0, 3.0, 4.0, 5.0],
        **pooled,
    )


def test_sequences():
    model = parse("""
      g (float[2,7,3] x, int64 size, int64 at) => (float[a,b,c] y, float[d,e,f,g] z, int64 n) {
        parts = SplitToSequence<axis = 1>(x, size)
        item = SequenceAt(parts, at)
        fewer = SequenceErase(parts)
        more = SequenceInsert(fewer, item, at)
        y = ConcatFromSequence<axis = -2>(more)
        z = ConcatFromSequence<axis = -1, new_axis = 1>(fewer)
        n = SequenceLength(more)
      }""")
    for size, at in [(2, -1), (3, 2), (3, -2), (4, 0)]:
        assert_agrees_with_onnxruntime(
            model, x=random(2, 7, 3), size=np.array(size), at=np.array(at)
        )
    with pytest.raises(graft.Error, match="position 4 is outside a sequence of 4 items"):
        run(model, x=random(2, 7, 3), size=np.array(2), at=np.array(4))


@pytest.mark.parametrize(
    ("sequence", "is_bypassed"),
    [
        ("SplitToSequence<axis = 1>(x)", True),
        ("SplitToSequence<axis = -2, keepdims = 0>(x)", True),
        ("SplitToSequence<axis = 1>(x, two)", True),
        ("SplitToSequence<axis = 1>(x, sizes)", True),
        ("SequenceConstruct(x, z, z)", True),
        ("SplitToSequence(x)", False),
        ("SplitToSequence<axis = 1>(x, fed)", False),
    ],
)
@pytest.mark.parametrize("at", [0, 2, -1, -3])
def test_a_fixed_item_keeps_its_shape(sequence, is_bypassed, at):
    model = parse(f"""
      g (float[n,7,3] x, float[4] z, int64 fed) => (float[] y)
          <int64 at = {{{at}}}, int64 two = {{2}}, int64[4] sizes = {{1, 2, 0, 4}}> {{
        items = {sequence}
        y = SequenceAt(items, at)
      }}""")
    assert_agrees_with_onnxruntime(model, x=random(5, 7, 3), z=random(4), fed=np.array(2))
    assert bool(load(model).get_outputs()[0].shape) == is_bypassed


@pytest.mark.parametrize("new_axis", [0, 1])
def test_joining_a_constructed_sequence(new_axis):
    model = parse(f"""
      g (float[2,3] a, float[2,3] b) => (float[] y) {{
        items = SequenceConstruct(a, b, a)
        y = ConcatFromSequence<axis = -1, new_axis = {new_axis}>(items)
      }}""")
    assert_agrees_with_onnxruntime(model, a=random(2, 3), b=-random(2, 3))


def test_sequence_map_sees_outer_values_and_empty_sequences():
    model = parse("""
      g (seq(float[n]) xs, float k) => (seq(float[n]) ys) {
        ys = SequenceMap<body = b (float[n] x) => (float[n] y) { y = Mul(x, k) }>(xs)
      }""")
    for xs in [[], [random(2), random(5)]]:
        assert_close(run(model, xs=xs, k=np.float32(2))[0], [x * 2 for x in xs])


def test_an_empty_optional_has_no_element():
    session = load(parse("g (optional(float[1]) x) => (float[1] y) { y = OptionalGetElement(x) }"))
    with pytest.raises(graft.Error, match="the optional is empty"):
        session.run(None, {"x": None})


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("RoiAlign", [IMAGE, BOXES, BATCHES + 1], {}, "image 2 of a batch of 2"),
        ("RoiAlign", [IMAGE, BOXES * 1e9, BATCHES], {}, "would take"),
        ("MaxRoiPool", [IMAGE, -(random(1, 5) ** 2)], {"pooled_shape": [1, 1]}, "image -1"),
        ("MaxUnpool", [random(1, 1, 1), np.int64([[[2]]])], {"kernel_shape": [2]}, "index 2"),
        ("Col2Im", [random(1, 4, 3), np.int64([3, 3]), np.int64([2, 2])], {}, "3 blocks"),
        ("DeformConv", [IMAGE, random(1, 12, 1, 1), random(2, 2, 9, 6)], {}, '"offset" has shape'),
        ("ReverseSequence", [random(3, 1), np.int64([4])], {}, "length of 4"),
        ("TensorScatter", [IMAGE, IMAGE[:, :, :2], np.int64([0, 8])], {}, "does not fit"),
        ("DFT", [random(4, 2), 0], {}, "at least 1"),
        ("DFT", [random(4, 2), None, 1], {}, "the last axis"),
        ("STFT", [random(1, 4, 1), 1, random(5)], {}, "does not fit"),
        (
            "MelWeightMatrix",
            [4, 8, 100, np.float32(0), np.float32(900)],
            {},
            "outside the spectrum",
        ),
        ("Multinomial", [np.float32([[np.nan]])], {}, "no class"),
        ("RegexFullMatch", [words("")], {"pattern": "("}, "pattern is not valid"),
        ("StringNormalizer", [words(b"\xff")], {"case_change_action": "LOWER"}, "UTF-8"),
        ("StringNormalizer", [words(["a"], ["b"])], {}, "must be .C. or .1,C."),
        ("SplitToSequence", [random(5), np.int64([2, 2])], {}, "add up to 4"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_operands(op, inputs, attributes, message):
    with pytest.raises(graft.Error, match=message):
        apply(op, *inputs, **attributes)


@pytest.mark.parametrize(
    ("node", "good", "bad", "message"),
    [
        ("StringNormalizer(%x)", words("a"), np.array("a", object), "must be .C. or .1,C."),
        ("StringNormalizer(%x)", words(["a"]), words(["a"], ["b"]), "must be .C. or .1,C."),
        ("SequenceAt(%list, %x)", np.array(0), np.int64([0, 0]), "input 1 is"),
    ],
)
def test_rules_check_each_run_where_kernels_find_the_shapes(node, good, bad, message, tmp_path):
    path = tmp_path / "model.graft"
    dtype = "string" if good.dtype == object else "i64"
    path.write_text(f"graph(%x: {dtype}) {{ %list = SequenceConstruct(%x) %y = {node} return %y }}")
    session = graft.InferenceSession(path)
    assert session.run(None, {"x": good})[0].tolist() == good.tolist()
    with pytest.raises(graft.Error, match=message):
        session.run(None, {"x": bad})
    assert session.run(None, {"x": good})[0].tolist() == good.tolist()
