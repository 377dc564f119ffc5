"""The ops and axis orders that come from TensorFlow, on graphs in the text form."""

import numpy as np
import pytest

import graft

NAMES = {"float32": "f32", "int32": "i32", "uint8": "u8"}
LAST = 'data_format = "NHWC"'


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def ints(value):
    return np.array(value, np.int32)


@pytest.fixture(params=["reference", "default"])
def run(request, tmp_path):
    def run_graph(body, **inputs):
        arguments = ", ".join(
            f"%{name}: {NAMES[x.dtype.name]}{list(x.shape)}" for name, x in inputs.items()
        )
        path = tmp_path / "model.graft"
        path.write_text(f"graph({arguments}) {{ {body} return %y }}")
        return graft.InferenceSession(str(path), pipeline=request.param).run(None, inputs)[0]

    return run_graph


def assert_close(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("spatial", [(7,), (5, 6), (3, 4, 5)])
@pytest.mark.parametrize(("op", "leading"), [("Conv", (6, 2)), ("ConvTranspose", (4, 3))])
def test_convolutions_agree_in_every_order(run, op, leading, spatial):
    rank = len(spatial)
    x, w, b = normal(2, 4, *spatial), normal(*leading, *(3, 2, 1)[:rank]), normal(6)
    node = f'%y = {op}(%x, %w, %b) {{group = 2, auto_pad = "SAME_UPPER", strides = {[2] * rank}'
    expected = run(node + "}", x=x, w=w, b=b)
    x_last, taps_first = np.moveaxis(x, 1, -1), w.transpose(*range(2, rank + 2), 1, 0)
    hwcn = 'filter_format = "HWCN"'
    assert_close(run(f"{node}, {hwcn}}}", x=x, w=taps_first, b=b), expected)
    actual = run(f"{node}, {LAST}, {hwcn}}}", x=x_last, w=taps_first, b=b)
    assert_close(actual, np.moveaxis(expected, 1, -1))


@pytest.mark.parametrize(
    "node",
    [
        'MaxPool(%x) {kernel_shape = [3,2], strides = [2,1], auto_pad = "SAME_UPPER"',
        'AveragePool(%x) {kernel_shape = [3,2], strides = [2,1], auto_pad = "SAME_UPPER"',
        "BatchNormalization(%x, %c, %c, %c, %c) {epsilon = 0.1",
        "BatchNormalization(%x, %c, %c, %c, %c) {training_mode = 1",
    ],
)
def test_channels_last_is_the_same_op(run, node):
    x, c = normal(2, 3, 5, 4), np.abs(normal(3))
    expected = np.moveaxis(run(f"%y = {node}}}", x=x, c=c), 1, -1)
    assert_close(run(f"%y = {node}, {LAST}}}", x=np.moveaxis(x, 1, -1), c=c), expected)


def test_bias_add(run):
    x, b = normal(2, 3, 3), normal(3)
    assert_close(run(f"%y = BiasAdd(%x, %b) {{{LAST}}}", x=x, b=b), x + b)
    assert_close(run("%y = BiasAdd(%x, %b)", x=x, b=b), x + b[:, None])


@pytest.mark.parametrize(
    ("method", "box", "size", "expected"),
    [
        ("bilinear", [0, 0, 1, 1], [1, 1], [[2.5]]),
        ("nearest", [0, 0, 1, 1], [1, 1], [[4]]),
        ("bilinear", [1, 1, 0, 0], [2, 3], [[4, 3.5, 3], [2, 1.5, 1]]),
        ("bilinear", [-1, -1, 1, 1], [3, 3], [[9, 9, 9], [9, 1, 2], [9, 3, 4]]),
        ("bilinear", [np.nan, 0, 1, 1], [1, 1], [[9]]),
    ],
)
def test_crop_and_resize(run, method, box, size, expected):
    image = np.array([0, 0, 0, 0, 1, 2, 3, 4], np.uint8).reshape(2, 2, 2, 1)
    node = f'%y = CropAndResize(%x, %b, %i, %s) {{method = "{method}", extrapolation_value = 9.0}}'
    crops = run(node, x=image, b=np.array([box], np.float32), i=ints([1]), s=ints(size))
    assert_close(crops, np.array(expected)[None, ..., None])


def test_setting_an_item_leaves_the_old_list(run):
    x, item = normal(3, 2), normal(2)
    body = """%old = ListFromTensor(%x) %new = ListSet(%old, %i, %item)
              %a = ListStack(%new) %b = ListStack(%old) %y = Concat(%a, %b) {axis = 0}"""
    assert_close(run(body, x=x, item=item, i=ints(1)), [x[0], item, x[2], *x])


def test_unset_items_read_as_zeros(run):
    reserve = "%l = ListReserve(%n) {dtype = 1}"
    n, i, shape, item = ints(2), ints(1), ints([2]), normal(2)
    stated = "%l = ListReserve(%n, %s) {dtype = 1} %y = ListStack(%l)"
    assert_close(run(stated, n=n, s=shape), np.zeros((2, 2)))
    assert_close(run(f"{reserve} %y = ListGet(%l, %i, %s)", n=n, i=i, s=shape), [0, 0])
    grown = f"{reserve} %m = ListSet(%l, %n, %x) {{grows = 1}} %y = ListStack(%m, %s)"
    assert_close(run(grown, n=n, x=item, s=ints([-1])), [[0, 0], [0, 0], item])
    assert run(f"{reserve} %y = ListStack(%l, %s)", n=ints(0), s=shape).shape == (0, 2)


def test_scatter_gather_and_length(run):
    x = normal(2, 3)
    scatter = "%l = ListReserve(%n) {dtype = 1} %m = ListScatter(%l, %i, %x)"
    inputs = {"n": ints(0), "i": ints([2, 0]), "x": x}
    assert_close(run(f"{scatter} %y = ListGather(%m, %j)", j=ints([0, 2]), **inputs), x[::-1])
    assert run(f"{scatter} %y = ListLength(%m)", **inputs) == 3


@pytest.mark.parametrize("store", ["ListPush(%l, %next)", "ListSet(%l, %i, %next) {grows = 1}"])
def test_a_loop_stores_each_iterations_item(run, store):
    body = f"""%trips = const i64[] [50] %none = const i32[] [0]
        %empty = ListReserve(%none) {{dtype = 1}}
        %full, %last = Loop(%trips, _, %empty, %x) {{num_carried = 2}} graph(%i, %c, %l, %state) {{
          %next = Neg(%state) %m = {store} return %c, %m, %next }}
        %y = ListStack(%full)"""
    x = normal(3)
    assert_close(run(body, x=x), [-x, x] * 25)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%y = ListGet(%l, %two)", "index 2 is outside a list of 2"),
        ("%m = ListSet(%l, %two, %x) %y = ListStack(%m)", "index 2 is outside"),
        ("%m = ListPush(%l, %x) %y = ListStack(%m)", "do not stack"),
        ("%y = ListStack(%l, %list)", "the element shape is"),
        ("%m = ListPush(%l, %two) %y = ListStack(%m)", "mix float32 and int32"),
        ("%m = ListReserve(%two) {dtype = 1} %y = ListStack(%m)", "never set"),
        ("%y = BiasAdd(%x, %x)", 'input "bias" has shape'),
        ('%y = BiasAdd(%x, %x) {data_format = "CHWN"}', "must be one of NCHW, NHWC"),
        ("%s = const i32[2] [1, 1] %y = CropAndResize(%image, %box, %list, %s)", "names image 2"),
    ],
)
def test_bad_operands_are_errors(run, body, message):
    inputs = {"two": ints(2), "list": ints([2]), "image": normal(1, 2, 2, 1), "box": normal(1, 4)}
    with pytest.raises(graft.Error, match=message):
        run(f"%l = ListFromTensor(%x) {body}", x=normal(2, 3), **inputs)


@pytest.mark.parametrize("mask_shape", [(2, 1, 1, 37), (3, 70, 37), (70, 1), ()])
def test_attention(run, mask_shape):
    q, k, v, mask = normal(2, 70, 15), normal(2, 37, 15), normal(2, 37, 57), normal(*mask_shape)
    qh, kh, vh = (x.reshape(2, x.shape[1], 3, -1).swapaxes(1, 2) for x in (q, k, v))
    weights = np.exp(qh @ kh.swapaxes(2, 3) * 0.5 + mask)
    expected = (weights / weights.sum(-1, keepdims=True) @ vh).swapaxes(1, 2).reshape(2, 70, 57)
    node = "%y = graft.Attention(%q, %k, %v, %m) {heads = 3, scale = 0.5}"
    assert_close(run(node, q=q, k=k, v=v, m=mask), expected)


def test_attention_to_nothing(run):
    x, mask = normal(1, 2, 4), np.array([[-np.inf, -np.inf], [0, -np.inf]], np.float32)
    node = "%y = graft.Attention(%x, %x, %x, %m) {heads = 2"
    assert_close(run(node + "}", x=x, m=mask), [[[np.nan] * 4, x[0, 0]]])
    assert_close(run(node + ", zero_nan_rows = 1}", x=x, m=mask), [[[0] * 4, x[0, 0]]])
    no_keys = run("%y = graft.Attention(%x, %k, %k) {heads = 2}", x=x, k=normal(1, 0, 4))
    assert_close(no_keys, np.zeros_like(x))
