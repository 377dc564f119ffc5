"""Pack, Unpack and DequantizePacked, of whose forms ONNX's own cases try only a few."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

import graft
from plugins.passes.function_models import RNG, Call

GROUPINGS = [
    *({"bits": bits} for bits in range(1, 9)),
    *({"radix": r, "group_size": g} for r, g in [(3, 5), (5, 3), (3, 39), (2, 62), (256, 7)]),
]
WITH_TABLES = [name for name in GGUF_FORMATS if name[5:8] in ("iq1", "iq2", "iq3")]


def call(op, *inputs, **attributes):
    return Call(op, *inputs, opset=29, **attributes)


def dequantize(x, name, shape):
    return call("DequantizePacked", x, format=name, shape=shape)


@pytest.mark.parametrize(
    ("axis", "storage", "known"),
    [(-1, TensorProto.UINT8, "types"), (0, TensorProto.UINT32, "ranks")],
)
@pytest.mark.parametrize("grouping", GROUPINGS, ids=str)
def test_codes_are_packed_and_come_back(grouping, axis, storage, known):
    radix = grouping.get("radix") or 2 ** grouping["bits"]
    codes = RNG.integers(radix, size=(67, 2, 71), dtype=np.uint8)
    packing = call("Pack", codes, axis=axis, output_type=storage, **grouping)
    (words,) = packing.expected()
    unpacking = call("Unpack", words, np.int64(codes.shape[axis]), axis=axis, **grouping)
    for level in ("values", known):
        np.testing.assert_array_equal(packing.run(level)[0], words, strict=True)
        np.testing.assert_array_equal(unpacking.run(level)[0], codes, strict=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Some random scales are not finite.
@pytest.mark.parametrize("name", sorted(GGUF_FORMATS.keys() - WITH_TABLES))
def test_random_blocks_decode_exactly(name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    decoding = dequantize(
        RNG.integers(256, size=600 * size, dtype=np.uint8), name, [300, 2 * elements]
    )
    np.testing.assert_array_equal(decoding.run()[0], decoding.expected()[0], strict=True)


BYTES = np.zeros(18, np.uint8)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        *((dequantize(BYTES, name, [256]), f'"{name}" is not supported') for name in WITH_TABLES),
        (dequantize(BYTES, "gguf:q4_0", [64]), '"x"'),
        (dequantize(BYTES, "gguf:q4_0", [2, 16]), "whole blocks of 32"),
        (dequantize(BYTES, "gguf:q4_0", [-1, -32]), "whole blocks of 32"),
        (call("Pack", BYTES), "either the attribute"),
        (call("Pack", BYTES, bits=2, radix=3, group_size=5), "either the attribute"),
        (call("Pack", BYTES, bits=9), "from 1 to 8"),
        (call("Pack", BYTES, radix=2, group_size=63), "overflow"),
        (call("Pack", BYTES, bits=2, output_type=TensorProto.FLOAT), "uint8 or uint32"),
        (call("Unpack", BYTES, np.int64(40), bits=4), "40 codes take 20 words, not 18"),
        (call("Unpack", BYTES, np.int64(-1), bits=4), "negative"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_bad_operands_are_refused(bad, message):
    with pytest.raises(graft.Error, match=message):
        bad.run("values")
