"""Every spelling of quantised computation, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import graft
from plugins.frontends.onnx_models import load, model_of, random

U8, I8, F32 = np.uint8, np.int8, np.float32


def levels(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max + 1, shape).astype(dtype)


def scales(*shape):
    """Powers of two, with which no engine has a product to round."""
    return np.asarray(2.0 ** np.random.default_rng(shape).integers(-7, -4, shape), F32)


def activation(dtype, *shape):
    return [levels(dtype, *shape), F32(1 / 32), dtype(101)]


def build(op, operands, fed=1, outputs=1, **attributes):
    """The first `fed` operands are the model's inputs, and the others constants."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    arrays = [(name, np.asarray(x)) for name, x in zip(names, operands, strict=True) if name]
    results = [f"y{i}" for i in range(outputs)]
    domain, _, op = op.rpartition(".")
    model = model_of(
        [helper.make_node(op, names, results, domain=domain, **attributes)],
        dict(arrays[:fed]),
        results,
        initializer=[numpy_helper.from_array(x, name) for name, x in arrays[fed:]],
    )
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model, dict(arrays[:fed])


def check(op, operands, tolerance=0.0, **options):
    model, feeds = build(op, operands, **options)
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    for pipeline in ("default", "reference"):
        actual = load(model, pipeline=pipeline).run(None, feeds)
        for ours, theirs in zip(actual, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, strict=True)


def weights(*shape):
    """Of 7 bits, because without VNNI ONNX Runtime's sums saturate on more."""
    return levels(I8, *shape) // 2


@pytest.mark.parametrize("domain", ["", "com.microsoft."])
@pytest.mark.parametrize("dtype", [U8, I8, np.int16, np.uint16])
def test_quantising_and_back(domain, dtype):
    for shape in [(), (5,)]:
        grid = [scales(*shape) / 2, levels(dtype, *shape)]
        check(f"{domain}QuantizeLinear", [random(2, 5, 7), *grid], axis=1)
        check(f"{domain}DequantizeLinear", [levels(dtype, 2, 5, 7), *grid], axis=1)


def test_blocks_that_do_not_divide_the_axis():
    grid = [scales(2, 3, 3), levels(I8, 2, 3, 3)]
    check("QuantizeLinear", [random(2, 10, 3), *grid], axis=1, block_size=4)
    check("DequantizeLinear", [levels(I8, 2, 10, 3), *grid], axis=-2, block_size=4)


@pytest.mark.parametrize("x", [random(3, 50), random(7) + 2, random(7) - 2, np.zeros(4, F32)])
def test_dynamic_quantising(x):
    check("DynamicQuantizeLinear", [x], outputs=3)


@pytest.mark.parametrize("fed", [1, 4])
def test_integer_products(fed):
    check("MatMulInteger", [levels(U8, 2, 5, 9), levels(U8, 9, 3), U8(7), levels(U8, 3)], fed=fed)
    convolution = [levels(U8, 2, 4, 6, 5), levels(U8, 6, 2, 3, 2), U8(7), U8(200)]
    check("ConvInteger", convolution, fed=fed, group=2, pads=[1, 0, 2, 1])


def test_a_zero_point_for_each_row():
    a, b, zeros = levels(I8, 2, 4, 4), levels(U8, 4, 3), levels(I8, 4)
    expected = (a.astype(np.int32) - zeros[:, None]) @ b.astype(np.int32)
    for zero_points in (zeros, np.stack([zeros, zeros])[..., None]):
        model, feeds = build("MatMulInteger", [a, b, zero_points])
        np.testing.assert_array_equal(load(model).run(None, feeds)[0], expected, strict=True)


@pytest.mark.parametrize("dtype", [U8, I8])
def test_linear_products(dtype):
    result = [F32(1 / 4), dtype(100)]
    grid = [scales(6), np.zeros(6, I8)]
    bias = levels(np.int16, 6).astype(np.int32)
    check("QLinearMatMul", [*activation(dtype, 2, 5, 9), weights(9, 6), *grid, *result])
    image = activation(dtype, 2, 4, 7, 5)
    check("QLinearConv", [*image, weights(6, 4, 3, 3), *grid, *result, bias], pads=[1] * 4)
    gemm = [*activation(dtype, 5, 9), weights(6, 9), *grid, bias]
    check("com.microsoft.QGemm", gemm + result, transB=1, alpha=0.5)
    check("com.microsoft.QGemm", gemm, transB=1)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Sigmoid", {}),
        ("LeakyRelu", {"alpha": 0.25}),
        ("Softmax", {"opset": 13, "axis": 1}),
        ("Softmax", {"opset": 12, "axis": 2}),
        ("GlobalAveragePool", {}),
        ("GlobalAveragePool", {"channels_last": 1}),
        ("AveragePool", {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1]}),
        ("AveragePool", {"kernel_shape": [2, 3], "channels_last": 1}),
    ],
)
def test_unary_ops(op, attributes):
    result = [F32(1 / 256), U8(0)] if op in ("Sigmoid", "Softmax") else [F32(1 / 40), U8(90)]
    # ONNX Runtime has its own ways to round these.
    operands = activation(U8, 2, 3, 4, 5) + result
    check(f"com.microsoft.QLinear{op}", operands, tolerance=1, **attributes)


def test_ops_of_several_operands():
    a, b = activation(U8, 2, 3, 4), [levels(U8, 3, 4), F32(1 / 8), U8(140)]
    result = [F32(0.37), U8(120)]
    check("com.microsoft.QLinearAdd", a + b + result)
    check("com.microsoft.QLinearMul", a + b + result)
    check("com.microsoft.QLinearWhere", [random(2, 3, 4) > 0, *a, *b, *result])
    check("com.microsoft.QLinearConcat", result + a + activation(U8, 2, 5, 4), fed=3, axis=1)


def test_products_with_float_results():
    b, zeros, bias = weights(9, 6), weights(6), random(6)
    check("com.microsoft.DynamicQuantizeMatMul", [random(2, 5, 9), b, scales(6), zeros, bias], 1e-5)
    operands = [levels(U8, 2, 5, 9), b, F32(0.02), scales(6), U8(9), zeros, bias]
    check("com.microsoft.MatMulIntegerToFloat", operands, 1e-5)


def test_attention():
    operands = [levels(U8, 2, 5, 8), weights(8, 24), random(24), F32(0.01), scales(24)]
    operands += [np.array([5, 3], np.int32), U8(120), np.zeros(24, I8)]
    check("com.microsoft.QAttention", operands, 1e-4, num_heads=2)


@pytest.mark.parametrize("shape", [(2,), (2, 12)])
def test_lstm(shape):
    grid = [scales(*shape) / 4, np.zeros(shape, I8)]
    operands = [random(4, 2, 5), weights(2, 5, 12), weights(2, 3, 12), random(2, 24), *[None] * 4]
    # Only ONNX Runtime also rounds the activations to 8 bits.
    options = {"outputs": 3, "hidden_size": 3, "direction": "bidirectional"}
    check("com.microsoft.DynamicQuantizeLSTM", operands + grid + grid, 0.01, **options)


@pytest.mark.parametrize(
    ("bits", "zero_points"),
    [(4, None), (4, levels(U8, 5, 2)), (4, random(5, 3) + 8), (8, None), (2, levels(U8, 5, 1))],
)
def test_matmul_of_packed_bits(bits, zero_points):
    operands = [random(2, 3, 40), levels(U8, 5, 3, 2 * bits), scales(5, 3), zero_points]
    options = {"K": 40, "N": 5, "bits": bits, "block_size": 16}
    check("com.microsoft.MatMulNBits", [*operands, None, random(5)], 1e-4, **options)


def test_matmul_of_packed_bits_in_float16():
    x, factors, bias = (a.astype(np.float16) for a in (random(2, 40), scales(5, 3), random(5)))
    operands = [x, levels(U8, 5, 3, 8), factors, None, None, bias]
    check("com.microsoft.MatMulNBits", operands, 2e-3, K=40, N=5, block_size=16)


@pytest.mark.parametrize("zero_points", [None, levels(U8, 6, 2)])
def test_gathering_packed_blocks(zero_points):
    operands = [levels(U8, 6, 24), np.array([[5, 0], [-1, 2]]), scales(6, 3), zero_points]
    check("com.microsoft.GatherBlockQuantized", operands, fed=2, block_size=16)


@pytest.mark.parametrize(("axis", "shape"), [(0, (2, 32)), (1, (32, 2))])
def test_gathering_blocks_of_int4(axis, shape):
    table = (levels(I8, 32, 32) // 16).astype(
        helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)
    )
    operands = [table, np.array([[31, 0, 17]]), scales(*shape)]
    check("com.microsoft.GatherBlockQuantized", operands, fed=0, block_size=16, quantize_axis=axis)


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("QuantizeLinear", [random(2, 3), scales(2)], {}),
        ("QuantizeLinear", [random(2, 3), scales(3), levels(U8, 2)], {}),
        ("QuantizeLinear", [random(2, 3), scales(), I8(0)], {"output_dtype": 2}),
        ("DequantizeLinear", [levels(U8, 2, 9), scales(2, 2)], {"block_size": 4}),
        ("DequantizeLinear", [levels(U8, 2, 3), scales(3)], {"axis": 2}),
        ("MatMulInteger", [levels(U8, 2, 3), levels(U8, 3, 4), U8(0), levels(U8, 3)], {}),
        ("MatMulInteger", [random(2, 3), levels(U8, 3, 4)], {}),
        ("ConvInteger", [levels(U8, 1, 2, 3), levels(U8, 4, 2, 1), U8(0), levels(U8, 2)], {}),
        ("ConvInteger", [levels(U8, 1, 2, 3), levels(U8, 4, 2, 1), levels(U8, 2)], {}),
        (
            "com.microsoft.MatMulNBits",
            [random(2, 32), levels(U8, 5, 1, 8), scales(5, 2)],
            {"K": 32, "N": 5, "block_size": 16},
        ),
    ],
)
def test_refuses_operands_that_do_not_fit(op, operands, attributes):
    model, feeds = build(op, operands, **attributes)
    with pytest.raises(graft.Error, match=op.rpartition(".")[2]):
        load(model).run(None, feeds)
