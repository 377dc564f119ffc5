"""The single-op models of the sweep, in the variants that real models use."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bench.feeds import Array


@dataclass(frozen=True)
class Random:
    """Seeded random numbers. As an operand, an input of the model unless it is a `weight`."""

    dtype: str
    shape: tuple[int, ...] = ()
    low: float = -2
    high: float = 2
    weight: bool = False

    def __getitem__(self, shape: int | tuple[int, ...]) -> "Random":
        return replace(self, shape=shape if isinstance(shape, tuple) else (shape,))

    def __str__(self) -> str:
        return f"{'const ' * self.weight}{self.dtype}[{','.join(map(str, self.shape))}]"

    def within(self, low: float, high: float) -> "Random":
        return replace(self, low=low, high=high)

    def draw(self, rng: np.random.Generator) -> Array:
        numbers = self.low + (self.high - self.low) * rng.random(self.shape)
        if self.dtype == "object":
            return np.char.mod("Word %d", numbers).astype(object)
        return np.asarray(numbers > 0 if self.dtype == "bool" else numbers, self.dtype)


@dataclass(frozen=True)
class Several:
    """An input that is a sequence."""

    item: Random
    count: int

    def __str__(self) -> str:
        return f"{self.count} of {self.item}"


@dataclass(frozen=True)
class Case:
    """An operand is `Random`, `Several`, a constant, or None where it is omitted."""

    op: str
    operands: tuple[Any, ...]
    outputs: int = 1
    attributes: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        parts = [
            *map(_brief, self.operands),
            *(f"{name}={_brief(value)}" for name, value in self.attributes.items()),
        ]
        return f"{self.op}({'; '.join(parts).replace(', ', ',').replace(';', ',')})"


def _brief(value: Any) -> str:
    return textwrap.shorten(str(value), 40, placeholder=" ...")


def _each(ops: str, *operands: Any, outputs: int = 1, **attributes: Any) -> Iterator[Case]:
    return (Case(op, operands, outputs, attributes) for op in ops.split())


F16, F32, F64, BOOL = Random("float16"), Random("float32"), Random("float64"), Random("bool")
I32, I64, U8 = Random("int32", (), 1, 99), Random("int64", (), 1, 99), Random("uint8", (), 0, 255)
WEIGHT = Random("float32", (), -0.1, 0.1, weight=True)
TEXT = Random("object", (), 0, 99)
POSITIVE = F32.within(0.1, 2)
END = 2**31
ML = "ai.onnx.ml."
PLACES = list(range(50))
WORDS = [f"Word {place}" for place in PLACES]


def _elementwise(n: int, d: int) -> Iterator[Case]:
    x = F32[n, d]
    for other in x, F32[d], F32[n, 1], 0.5:
        yield from _each("Add Div Max Less", x, other)
    yield from _each("Mul", F32[n, 1], F32[1, d])
    yield from _each("Mul", F32[n * d // 4, 4], F32[4])
    for kind in F16, F64, I32, I64:
        yield from _each("Add Mul Min Equal", kind[n, d], kind[n, d])
        yield from _each("Sub Div Greater", kind[n, d], kind.within(1, 9)[1])
        yield from _each("Neg Abs", kind[n, d])
    yield from _each("Mod", I64[n, d], 7)
    yield from _each("Mod", x, 0.7, fmod=1)
    yield from _each("BitwiseAnd", I32[n, d], I32[n, d])
    yield from _each("And Or", BOOL[n, d], BOOL[n, d])
    yield from _each("And", BOOL[n, 1], BOOL[1, d])
    yield from _each("Not", BOOL[n, d])
    yield from _each("Sum Mean Max", x, x, x)
    yield from _each("Clip", x, 0.0, 1.0)
    yield from _each("Clip", x, F32.within(-1, 0), F32.within(0, 1))
    yield from _each("Clip", I64[n, d], 10, 50)
    for exponent in 2.0, 3.0, 0.5, 1.7, x:
        yield from _each("Pow", POSITIVE[n, d], exponent)
    for kind in F32, F16, I64:
        yield from _each("Where", BOOL[n, d], kind[n, d], kind[n, d])
    yield from _each("Where", BOOL[1, d], x, -1e4)
    yield from _each("Relu LeakyRelu Elu Selu Celu ThresholdedRelu Sigmoid HardSigmoid", x)
    yield from _each("HardSwish Softplus Softsign Mish Gelu Shrink Tanh Erf Exp Sin Cos Tan", x)
    yield from _each("Atan Sinh Floor Ceil Round Sign IsNaN IsInf", x)
    yield from _each("Log Sqrt Reciprocal", POSITIVE[n, d])
    for kind in F16, F64:
        yield from _each("Sigmoid Tanh Exp Sin Relu Sqrt", kind.within(0, 2)[n, d])
    numbers = {F32: 1, U8: 2, I32: 6, I64: 7, BOOL: 9, F16: 10, F64: 11}
    for kind, number in numbers.items():
        if kind is not F32:
            yield from _each("Cast", kind[n, d], to=1)
            yield from _each("Cast", POSITIVE[n, d], to=number)
    for kind, to in (I64, I32), (I32, I64), (I64, BOOL), (BOOL, I64), (BOOL, I32), (BOOL, F16):
        yield from _each("Cast", kind[n, d], to=numbers[to])


def _movement(n: int, d: int) -> Iterator[Case]:
    for kind in F32, F16, I64, U8:
        yield from _each("Transpose", kind[n, d])
        yield from _each("Transpose", kind[1, n, d // 32, 32], perm=[0, 2, 1, 3])
        yield from _each("Transpose", kind[1, n, d // 4, 3], perm=[0, 3, 1, 2])
        yield from _each("Concat", kind[n, d], kind[n, d], axis=1)
    x = F32[n, d]
    yield from _each("Concat", x, x, axis=0)
    yield from _each("Concat", F32[n, d, 1], F32[n, d, 1], axis=2)
    yield from _each("Concat", F32[n * d // 4, 1], F32[n * d // 4, 3], axis=1)
    yield from _each("Split", x, outputs=3, axis=1, num_outputs=3)
    yield from _each("Split", F32[n * d // 4, 4], outputs=4, axis=1, num_outputs=4)
    for start, end, step in (0, d // 2, 1), (0, END, 2), (-1, -END, -1):
        yield from _each("Slice", x, [start], [end], [1], [step])
    yield from _each("Slice", F32[n * d // 4, 4], [0], [2], [1])
    for kind in F32[n, 1], F32[1, d], I64[n, 1], BOOL[1, d]:
        yield from _each("Expand", kind, [n, d])
    yield from _each("Tile", F32[n, d // 4], [2, 4])
    yield from _each("Trilu", x)
    yield from _each("OneHot", I64[n], d, [0.0, 1.0])
    yield from _each("Range", I64.within(0, 1), n * d, 1)
    rows, columns = I64.within(0, n), I64.within(0, d)
    yield from _each("Gather", x, rows[n])
    yield from _each("Gather", x, columns[d], axis=1)
    yield from _each("Gather", F32[n * d // 4, 4], 1, axis=1)
    yield from _each("Gather", I64[d], columns[n, d])
    yield from _each("GatherElements", x, columns[n, d], axis=1)
    yield from _each("GatherElements", x, rows[n, d], axis=0)
    yield from _each("GatherND", x, rows[n, 1])
    yield from _each("GatherND", x, rows[n * 16, 2])
    yield from _each("ScatterND", x, rows[1, 1], F32[1, d])
    yield from _each("ScatterND", x, rows[n // 8, 1], F32[n // 8, d], reduction="max")
    yield from _each("ScatterElements", x, columns[n, 1], F32[n, 1], axis=1)
    yield from _each("ScatterElements", x, rows[n, d], x, reduction="add")
    yield from _each("Compress", x, BOOL[n], axis=0)
    yield from _each("NonZero", BOOL[n, d])
    yield from _each("NonZero", BOOL.within(-99, 1)[n, d])
    yield from _each("Unique", I64[n * 16], outputs=4)


def _along_axes(n: int, d: int) -> Iterator[Case]:
    x = F32[n, d]
    for axes in [0], [1], [0, 1]:
        yield from _each("ReduceSum ReduceMean ReduceMax ReduceL2", x, axes)
    for axes in [1], [0, 2]:
        yield from _each("ReduceSum ReduceMin", F32[n, 8, d // 8], axes)
    yield from _each("ReduceSum ReduceMax", F32[n * d // 4, 4], [1])
    yield from _each("ReduceL1 ReduceSumSquare ReduceLogSumExp", x, [1])
    yield from _each("ReduceProd ReduceLogSum", F32.within(0.9, 1.1)[n, d], [1])
    for kind in F16, F64, I32, I64:
        yield from _each("ReduceSum ReduceMax", kind[n, d], [1])
    for axis in 0, 1:
        yield from _each("ArgMax Softmax LogSoftmax Hardmax LpNormalization", x, axis=axis)
        yield from _each("CumSum", x, axis)
    yield from _each("CumSum", I64[n, d], 1)
    yield from _each("Softmax", F32[n * d // 4, 4])
    for k in 1, 5, d // 2:
        yield from _each("TopK", x, [k], outputs=2)
    yield from _each("TopK", F32[n * d], [n], outputs=2)
    for kind in F32, F16, F64:
        yield from _each("Softmax", kind[n, d])
        yield from _each("LayerNormalization", kind[n, d], kind[d], kind[d])
    yield from _each("RMSNormalization", x, WEIGHT[d])
    boxes, scores = F32[1, n * 8, 4], F32.within(0, 1)[1, 4, n * 8]
    yield from _each("NonMaxSuppression", boxes, scores, [100], [0.5], [0.3])


def _products(n: int, d: int) -> Iterator[Case]:
    n, d = n // 4, d // 2
    for kind in F32, F16, F64, I32:
        yield from _each("MatMul", kind[n, d], kind[d, d])
    yield from _each("MatMul", F32[n, d], WEIGHT[d, d])
    yield from _each("MatMul", F16[n, d], replace(WEIGHT, dtype="float16")[d, d])
    yield from _each("MatMul", F32[1, d], F32[d, d])
    yield from _each("MatMul", F32[d, d], F32[d])
    yield from _each("MatMul", WEIGHT[d, d], F32[d, n])
    yield from _each("MatMul", F32[8, n, 32], F32[8, 32, n])
    yield from _each("MatMul", F32[n * 8, 3, 3], F32[n * 8, 3, 3])
    yield from _each("Gemm", F32[n, d], WEIGHT[d, d], WEIGHT[d], transB=1)
    yield from _each("Gemm", F32[d, n], F32[d, d], F32[n, d], transA=1, alpha=0.5)
    heads = F32[2, n, 4, 32]
    yield from _each("Einsum", heads, heads, equation="bqhd,bkhd->bhqk")
    yield from _each("Einsum", F32[2, n, d], WEIGHT[d, 4, 32], equation="bsd,dhk->bshk")
    yield from _each("Einsum", F32[n], F32[d], equation="i,j->ij")
    yield from _each("Einsum", F32[n, d], F32[n, d], equation="ij,ij->i")
    yield from _each("Einsum", heads, equation="bqhd->bhq")
    h = d // 4
    for op, gates in ("RNN", 1), ("GRU", 3), ("LSTM", 4):
        layer = F32[n, 1, h], WEIGHT[1, gates * h, h], WEIGHT[1, gates * h, h]
        yield from _each(op, *layer, hidden_size=h)
        yield from _each(op, *layer, None, I32.within(n, n)[1], hidden_size=h)


def _images(c: int, s: int) -> Iterator[Case]:
    x, signal, volume = F32[1, c, s, s], F32[1, c, s * s], F32[1, c // 2, 8, s // 2, s // 2]
    for mode in "constant", "reflect", "edge":
        yield from _each("Pad", x, [0, 0, 1, 1] * 2, mode=mode)
    for mode in "DCR", "CRD":
        yield from _each("DepthToSpace", x, blocksize=2, mode=mode)
    yield from _each("SpaceToDepth", x, blocksize=2)
    yield from _each("PRelu", x, WEIGHT[c, 1, 1])
    yield from _each("BatchNormalization", x, *[WEIGHT.within(1, 2)[c]] * 4)
    yield from _each("InstanceNormalization", x, WEIGHT[c], WEIGHT[c])
    yield from _each("GroupNormalization", x, WEIGHT[c], WEIGHT[c], num_groups=4)
    yield from _each("LRN", x, size=5)
    yield from _each("Softmax LogSoftmax ArgMax", x, axis=1)
    yield from _each("GlobalAveragePool GlobalMaxPool", x)
    for image in signal, x, volume:
        rank, channels = len(image.shape) - 2, image.shape[1]
        twos, threes, pads = [2] * rank, [3] * rank, [1, 1] * rank
        yield from _each("MaxPool AveragePool", image, kernel_shape=twos, strides=twos)
        yield from _each("MaxPool AveragePool", image, kernel_shape=threes, pads=pads)
        yield from _each("Conv", image, WEIGHT[(channels, channels, *threes)], pads=pads)
        yield from _each("Conv", image, WEIGHT[(channels, 1, *threes)], group=channels)
        yield from _each("ConvTranspose", image, WEIGHT[(channels, 16, *twos)], strides=twos)
        for mode in "nearest", "linear":
            yield from _each("Resize", image, None, [1.0, 1.0] + [2.0] * rank, mode=mode)
    for group in 4, c:
        taps = WEIGHT[c, c // group, 4, 4]
        yield from _each("ConvTranspose", x, taps, group=group, strides=[2, 2], pads=[1] * 4)
    yield from _each("Resize", F32[1, 21, s, s], None, [1.0, 1.0, 4.0, 4.0], mode="linear")
    yield from _each("MaxPool", x, outputs=2, kernel_shape=[2, 2], strides=[2, 2])
    yield from _each("LpPool", x, kernel_shape=[2, 2], strides=[2, 2])
    for kind in F32, F16:
        yield from _each("Conv", kind[1, c, s, s], kind[c, c, 3, 3])
    yield from _each("Conv", F16[1, c, s, s], replace(WEIGHT, dtype="float16")[c, c, 3, 3])
    yield from _each("Conv", x, F32[c, 1, 3, 3], group=c)
    yield from _each("Conv", x, WEIGHT[c, c, 1, 1])
    yield from _each("Conv", x, WEIGHT[c, c // 4, 3, 3], group=4)
    yield from _each("Resize", x, None, [1.0, 1.0, 2.0, 2.0], mode="cubic")
    yield from _each("Resize", x, None, [1.0, 1.0, 0.4, 0.4], mode="linear", antialias=1)
    yield from _each("Resize", F32[1, 3, s * 4, s * 4], None, [1, 1, 1.5, 1.5], mode="linear")


def _sampling(c: int, s: int) -> Iterator[Case]:
    x = F32[1, c, s, s]
    for mode in "nearest", "linear", "cubic":
        yield from _each("GridSample", x, F32.within(-1.1, 1.1)[1, s, s, 2], mode=mode)
    boxes = [[0.0, 1.0, s / 2, s - 2.5]] * s
    yield from _each("RoiAlign", x, boxes, I64.within(0, 1)[s], output_height=7, output_width=7)
    yield from _each("AffineGrid", F32[1, 2, 3], [1, 3, s * 4, s * 4])
    yield from _each("Col2Im", F32[1, c * 4, s * s // 4], [s, s], [2, 2], strides=[2, 2])
    yield from _each("MeanVarianceNormalization", x)
    yield from _each("ReverseSequence", F32[s, s, c], I64.within(1, s)[s])
    yield from _each("DFT", F32[c, s * 8, 1], onesided=1)
    yield from _each("DFT", F32[c, 256, 2])
    yield from _each("STFT", F32[1, s * 256, 1], 128, WEIGHT[512])


def _quantized(n: int, d: int) -> Iterator[Case]:
    bytes_in, zero = U8[n, d], np.uint8(128)
    weights = Random("int8", (d, d), -60, 60, weight=True)
    yield from _each("QuantizeLinear", F32[n, d], 0.02, zero)
    yield from _each("DequantizeLinear", bytes_in, 0.02, zero)
    yield from _each("DequantizeLinear", bytes_in, WEIGHT[n], axis=0)
    yield from _each("DynamicQuantizeLinear", F32[n, d], outputs=3)
    yield from _each("MatMulInteger", U8[n // 4, d], weights, zero)


def _transformers(n: int, d: int) -> Iterator[Case]:
    x, heads = F32[1, n, d], F32[1, d // 64, n // 4, 64]
    yield from _each("Attention", heads, heads, heads)
    yield from _each("Attention", heads, heads, heads, is_causal=1)
    yield from _each("RotaryEmbedding", heads, F32[1, n // 4, 32], F32[1, n // 4, 32])
    yield from _each("com.microsoft.BiasGelu com.microsoft.FastGelu", x, WEIGHT[d])
    yield from _each("com.microsoft.SkipLayerNormalization", x, x, WEIGHT[d], WEIGHT[d])


def _sequences(n: int, d: int) -> Iterator[Case]:
    x, items = F32[16, d], Several(F32[16, d], n // 16 + 1)
    yield from _each("SequenceConstruct", *[x] * items.count)
    yield from _each("SequenceAt", items, 1)
    yield from _each("SequenceInsert", items, x)
    yield from _each("SequenceErase SequenceLength", items)
    for axis in 0, 1:
        yield from _each("ConcatFromSequence", items, axis=axis)
        yield from _each("SplitToSequence", F32[n, d], 8, axis=axis)


def _strings(n: int) -> Iterator[Case]:
    x = TEXT[n]
    yield from _each("Equal StringConcat", x, x)
    yield from _each("StringSplit", x, outputs=2)
    yield from _each("RegexFullMatch", x, pattern="W.* [1-4]+")
    yield from _each("Gather", x, I64.within(0, n)[n])
    yield from _each("Cast", I64[n], to=8)
    yield from _each(
        "TfIdfVectorizer",
        TEXT[n // 8, 8],
        mode="TF",
        min_gram_length=1,
        max_gram_length=1,
        max_skip_count=0,
        pool_strings=WORDS,
        ngram_counts=[0],
        ngram_indexes=PLACES,
    )
    yield from _each(f"{ML}LabelEncoder", x, keys_strings=WORDS, values_int64s=PLACES)
    yield from _each(f"{ML}OneHotEncoder", x, cats_strings=WORDS)


def _classical(n: int) -> Iterator[Case]:
    d, vectors = 30, 200
    x, row = F32[n, d], WEIGHT[d]
    yield from _each(f"{ML}Scaler", x, offset=row, scale=row)
    yield from _each(f"{ML}Imputer", x, imputed_value_floats=row, replaced_value_float=np.nan)
    yield from _each(f"{ML}Normalizer", x, norm="L2")
    yield from _each(f"{ML}Binarizer", x)
    yield from _each(f"{ML}ArrayFeatureExtractor", x, [3, 1, 20])
    yield from _each(f"{ML}FeatureVectorizer", x, x, inputdimensions=[d, d])
    yield from _each(f"{ML}LinearRegressor", x, coefficients=row, intercepts=[0.5])
    for classes, transform in (2, "LOGISTIC"), (10, "NONE"), (10, "SOFTMAX"):
        yield from _each(
            f"{ML}LinearClassifier",
            x,
            outputs=2,
            classlabels_ints=PLACES[:classes],
            coefficients=WEIGHT[classes * d],
            intercepts=WEIGHT[classes],
            post_transform=transform,
        )
    for kernel in "RBF", "POLY":
        machine: dict[str, Any] = {
            "kernel_type": kernel,
            "kernel_params": [0.1, 1.0, 3.0],
            "support_vectors": F32[vectors * d],
            "coefficients": WEIGHT[vectors],
            "rho": [0.1],
        }
        yield from _each(f"{ML}SVMRegressor", x, n_supports=vectors, **machine)
        machine |= {"classlabels_ints": [0, 1], "vectors_per_class": [vectors // 2] * 2}
        yield from _each(f"{ML}SVMClassifier", x, outputs=2, **machine)


def all_cases() -> Iterator[Case]:
    for rows, columns, channels, side in (16, 64, 16, 8), (512, 768, 64, 56):
        for family in _elementwise, _movement, _along_axes, _products, _quantized, _transformers:
            yield from family(rows, columns)
        yield from _images(channels, side)
        yield from _sampling(channels, side)
        yield from _sequences(rows, columns)
    for rows in 16, 5000:
        yield from _strings(rows)
        yield from _classical(rows)
