"""Small random graphs that match a rewrite rule's pattern, or very nearly do."""

import math
import random

import numpy as np

DTYPES = {"f32": "float32", "f64": "float64", "f16": "float16", "i64": "int64", "i32": "int32"}
DTYPES |= {"i8": "int8", "u8": "uint8", "bool": "bool"}
PATTERNS = {}


class Sketch(random.Random):
    """Writes a graph in the text form. It need not be valid: those that are not are skipped."""

    def __init__(self, seed):
        super().__init__(seed)
        self.inputs, self.lines, self.count = {}, [], 0

    def pick(self, *choices):
        return self.choice(choices)

    def rarely(self, usual, other):
        return other if self.random() < 0.2 else usual

    def shape(self, rank=None):
        return [self.pick(1, 1, 2, 2, 3, 4) for _ in range(rank or self.randint(1, 4))]

    def axes(self, rank, count=None):
        chosen = self.sample(range(rank), count or self.randint(1, min(rank, 2)))
        return [self.rarely(axis, axis - rank) for axis in chosen]

    def perm(self, rank):
        return self.sample(range(rank), rank)

    def input(self, shape, dtype="f32", varies=0.3):
        name = f"x{len(self.inputs)}"
        dims = [f"{name}_{i}" if self.random() < varies else size for i, size in enumerate(shape)]
        self.inputs[name] = dtype, dims, shape
        return f"%{name}"

    def line(self, text, outputs=1):
        names = [f"%v{self.count + i}" for i in range(outputs)]
        self.count += outputs
        self.lines.append(f"{', '.join(names)} = {text}")
        return names[0] if outputs == 1 else names

    def ints(self, items):
        shape = list(np.shape(items))
        return self.line(f"const i64{shape} {np.ravel(items).astype(int).tolist()}")

    def floats(self, shape, value=None):
        items = [self.uniform(-2, 2) if value is None else value for _ in range(math.prod(shape))]
        return self.line(f"const f32{shape} {items}")

    def op(self, op, *inputs, graphs="", outputs=1, **attributes):
        settings = ", ".join(f"{key} = {value!r}" for key, value in attributes.items())
        settings = "{" + settings.replace("'", '"') + "}" if settings else ""
        return self.line(f"{op}({', '.join(inputs)}) {settings} {graphs}", outputs)

    def either_way(self, op, a, b):
        return self.op(op, *self.pick((a, b), (a, b), (b, a)))

    def text(self, results):
        results = [results] if isinstance(results, str) else list(results)
        # A second reader is what most rules must look out for.
        results += self.rarely([], [f"%v{self.randrange(self.count)}"])
        arguments = (f"%{name}: {dtype}{dims}" for name, (dtype, dims, _) in self.inputs.items())
        named = (f'{value} as "y{i}"' for i, value in enumerate(results))
        head = f"graph({', '.join(arguments)}) {{".replace("'", "")
        return "\n".join([head, *self.lines, f"return {', '.join(named)}", "}"])

    def feeds(self, is_nominal):
        numbers = np.random.default_rng(self.getrandbits(32))
        feeds = {}
        for name, (dtype, dims, shape) in self.inputs.items():
            sizes = [
                size if is_nominal or dim == size else self.pick(size, size, 0, 1, 2, 3)
                for dim, size in zip(dims, shape, strict=True)
            ]
            values = numbers.uniform(-3, 3, sizes) * (100 if dtype[0] in "iu" else 1)
            values = values > 0 if dtype == "bool" else values
            whole = values.astype(np.int64) if dtype[0] in "iu" else values
            feeds[name] = np.asarray(whole).astype(DTYPES[dtype])
        return feeds


def pattern(*rules):
    """`rules` are those that must fire on some of its graphs, as `graft inspect` names them."""

    def register(draw):
        PATTERNS[draw.__name__] = draw, set(rules)
        return draw

    return register


def reshaping(g, x, shape):
    """Gives the result and its shape."""
    kind = g.pick("Reshape", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Unsqueeze")
    if kind == "Flatten":
        axis = g.randint(0, len(shape))
        return g.op(kind, x, axis=axis), [math.prod(shape[:axis]), math.prod(shape[axis:])]
    if kind == "Unsqueeze":
        axes = g.axes(len(shape) + (count := g.randint(1, 2)), count)
        return g.op(kind, x, g.ints(axes)), list(np.expand_dims(np.empty(shape), axes).shape)
    if kind == "Squeeze" and 1 in shape:
        axis = g.choice([i for i, size in enumerate(shape) if size == 1])
        written = g.rarely(axis, axis - len(shape))
        return g.op(kind, x, g.ints([written])), shape[:axis] + shape[axis + 1 :]
    target = g.pick(shape, g.sample(shape, len(shape)), [*shape, 1], [1, math.prod(shape)]) or [1]
    written = [
        0 if shape[i : i + 1] == [n] and g.random() < 0.4 else n for i, n in enumerate(target)
    ]
    if g.random() < 0.5:
        written[g.randrange(len(written))] = -1
    return g.op("Reshape", x, g.ints(written), allowzero=g.rarely(0, 1)), target


def cut(g, x, shape):
    axes = g.axes(len(shape))
    starts = [g.pick(0, 0, 0, 1, -1, -9) for _ in axes]
    ends = [g.pick(2**62, 2**62, shape[axis], -1, 2, -(2**62)) for axis in axes]
    steps = g.pick([], [g.ints([g.pick(1, 1, 2, -1) for _ in axes])])
    return g.op("Slice", x, g.ints(starts), g.ints(ends), g.ints(axes), *steps)


def affine(g, y, rank, axis, channels):
    """Scales and shifts that are mostly, but not always, by channel."""
    for _ in range(g.randint(1, 3)):
        if axis == 1 and rank > 1 and g.random() < 0.3:
            statistics = [g.floats([channels]) for _ in range(3)]
            variance = g.floats([channels], g.uniform(0.1, 2))
            y = g.op("BatchNormalization", y, *statistics, variance, epsilon=g.pick(1e-5, 0.5))
            continue
        shape = [channels] + [1] * (rank - axis - 1)
        shape = g.rarely(
            g.pick([], shape, shape), g.pick([channels], [1] * (rank + 1), [*shape, 1])
        )
        y = g.either_way(g.pick("Mul", "Mul", "Add", "Sub", "Div"), y, g.floats(shape))
    return y


def window(g, spatial):
    padding = g.pick(
        {},
        {"pads": [g.randint(0, 2) for _ in range(2 * spatial)]},
        {"auto_pad": g.pick("VALID", "SAME_UPPER", "SAME_LOWER")},
    )
    return {"strides": [g.randint(1, 2) for _ in range(spatial)], **padding}


@pattern("Identity", "Concat", "Expand", "Pad", "Dropout", "CastLike")
def idle_ops(g):
    x = g.input(shape := g.shape())
    pads = [g.rarely(0, g.pick(1, -1)) for _ in shape]
    return g.pick(
        lambda: g.op("Identity", x),
        lambda: g.op("Concat", *[x] * g.randint(1, 2), axis=g.axes(len(shape), 1)[0]),
        lambda: g.op("Expand", x, g.ints(g.pick(shape, [1], [1, *shape], g.shape(len(shape))))),
        lambda: g.op("Pad", x, g.ints(pads + [-pad for pad in pads])),
        lambda: g.op("Dropout", x, outputs=2)[: g.randint(1, 2)],
        lambda: g.op("CastLike", x, g.input([1], g.pick("f32", "f16", "i32"))),
    )()


@pattern("Mul", "Div", "Add", "Sub", "Pow")
def neutral_numbers(g):
    constant = g.floats(g.pick([], [], [1], [1, 1, 1], [2]), g.pick(0.0, 1.0, 1.0, 2.0, -1.0))
    return g.either_way(g.pick("Mul", "Div", "Add", "Sub", "Pow"), g.input(g.shape()), constant)


@pattern("Transpose", "Transpose chain")
def transposes(g):
    y = g.input(g.shape(rank := g.randint(1, 4)))
    for _ in range(g.randint(1, 3)):
        y = g.op("Transpose", y, **g.rarely({"perm": g.perm(rank)}, {}))
    return y


@pattern("Reshape", "Flatten", "Reshape chain", "Squeeze chain", "Unsqueeze chain")
def reshapes(g):
    y = g.input(shape := g.shape())
    for _ in range(g.randint(1, 3)):
        y, shape = reshaping(g, y, shape)
    return y


@pattern("batch Transpose")
def batch_transposes(g):
    a, b, m, n = shape = g.shape(4)
    merged = g.rarely([a * b, m, n], g.pick([a * b, n, m], [a, b * m, n]))
    x = g.op("Reshape", g.input(shape, varies=0.1), g.ints(merged))
    swapped = g.op("Transpose", x, perm=g.rarely([0, 2, 1], g.perm(3)))
    return g.op("Reshape", swapped, g.ints(g.rarely([a, b, n, m], g.sample(shape, 4))))


@pattern("Slice", "Slice chain")
def slices(g):
    x = g.input(shape := g.shape())
    return cut(g, cut(g, x, shape), shape)


@pattern("Concat chain")
def concats(g):
    shape = [2] * g.randint(1, 3)
    inner = g.op("Concat", g.input(shape), g.input(shape), axis=g.axes(len(shape), 1)[0])
    parts = g.pick([inner, g.input(shape)], [g.input(shape), inner], [inner, g.op("Neg", inner)])
    return g.op("Concat", *parts, axis=g.axes(len(shape), 1)[0])


@pattern("Cast", "Cast chain")
def casts(g):
    y = g.input([9], g.choice(list(DTYPES)))
    for _ in range(g.randint(1, 3)):
        y = g.op("Cast", y, to=g.pick(1, 2, 3, 6, 7, 9, 10, 11))
    return y


@pattern("keepdims", "ReduceMean")
def reductions(g):
    rank = g.pick(2, 3, 4, 4)
    axes = g.pick(g.axes(rank), [rank - 2, rank - 1])
    op = g.pick("ReduceMean", "ReduceMean", "ReduceSum", "ReduceMax", "ReduceL2")
    y = g.op(op, g.input(g.shape(rank)), g.ints(axes), keepdims=g.randint(0, 1))
    return g.op(g.pick("Squeeze", "Unsqueeze"), y, g.ints(g.pick(axes, axes, g.axes(rank))))


@pattern("Not", "Not into Where", "Not into If")
def negations(g):
    condition = g.input(g.pick([], [], [1], [2]), "bool")
    for _ in range(g.randint(1, 2)):
        condition = g.op("Not", condition)
    x = g.input([2])
    if g.random() < 0.5:
        return g.op("Where", condition, x, g.floats(g.pick([], [2], [3, 1])))
    return g.op(
        "If", condition, x, graphs="graph(%a) { %b = Neg(%a) return %b } graph(%a) { return %a }"
    )


@pattern("Pad into Conv")
def padded_windows(g):
    spatial = g.randint(1, 2)
    sides = [
        [g.rarely(0, 1) * g.rarely(0, 1), 0, *g.choices([0, 1, 2, 2, -1], k=spatial)] for _ in "ab"
    ]
    value = g.pick([], [g.floats([], g.pick(0.0, 0.0, 1.0))])
    x = g.input([2, 2] + [5] * spatial, varies=0.1)
    y = g.op("Pad", x, g.ints(sides[0] + sides[1]), *value, mode=g.rarely("constant", "edge"))
    if g.random() < 0.2:
        return g.op(g.pick("MaxPool", "AveragePool"), y, kernel_shape=[2] * spatial)
    return g.op("Conv", y, g.floats([3, 2] + [2] * spatial), **window(g, spatial))


@pattern("Conv", "ConvTranspose", "BatchNormalization")
def scaled_convolutions(g):
    spatial, groups, op = g.randint(1, 2), g.randint(1, 2), g.pick("Conv", "Conv", "ConvTranspose")
    y = g.input([2, 4] + [4] * spatial, varies=0.1)
    if g.random() < 0.5:
        y = affine(g, y, spatial + 2, 1, 4)
    weights = g.floats([4, 4 // groups] + [g.randint(1, 3)] * spatial)
    y = g.op(op, y, weights, *g.pick([], [g.floats([4])]), group=groups, **window(g, spatial))
    return affine(g, y, spatial + 2, 1, 4)


@pattern("Gemm", "MatMul", "scale before Reshape")
def scaled_products(g):
    if g.random() < 0.3:
        bias = g.pick([], [g.floats(g.pick([], [3], [1, 3], [3, 1], [3, 3]))])
        flags = {"transA": g.randint(0, 1), "transB": g.randint(0, 1)}
        factors = {"alpha": g.pick(1.0, -0.5), "beta": g.pick(1.0, 2.0, 0.0)}
        y = g.op("Gemm", g.input([3, 3]), g.floats([3, 3]), *bias, **flags, **factors)
        return affine(g, y, 2, 1, 3)
    shape = g.pick([3], [1, 3], [3, 3], [2, 3, 3])
    y = g.op("MatMul", g.input(shape), g.floats(g.rarely([3, 3], g.pick([3], [3, 1], [2, 3, 3]))))
    if g.random() < 0.6:
        y = g.either_way("Add", y, g.floats(g.pick([3], [3], [], [3, 3], [3, 1], [2, 1, 3])))
    if g.random() < 0.4:
        return g.op("Mul", g.op("Transpose", y), g.floats(g.pick([], [], [3], [1, 1, 1, 1])))
    return affine(g, y, len(shape), len(shape) - 1, 3) if g.random() < 0.5 else y


@pattern("BiasAdd")
def biases(g):
    x = g.input([3] * g.randint(2, 5))
    bias = g.pick(g.floats([3]), g.input([3]))
    return g.op("BiasAdd", x, bias, data_format=g.pick("NCHW", "NHWC"))


@pattern("Reshape", "Shape", "equal sizes", "known contents")
def computed_shapes(g):
    x = g.input(shape := g.shape(g.randint(2, 3)), varies=0.6)
    y = g.pick(g.op("Relu", x), g.op("Transpose", x), g.input(shape, varies=0.6))

    def size(axis):
        sizes = g.op("Shape", g.pick(x, x, y))
        return g.rarely(g.op("Gather", sizes, g.ints([axis])), g.ints([g.pick(shape[axis], -1, 0)]))

    sizes = [size(axis) for axis in g.pick(range(len(shape)), g.perm(len(shape)))]
    if g.random() < 0.4:
        sizes[:2] = [g.op(g.rarely("Mul", g.pick("Div", "Sub")), *sizes[:2])]
    target = g.op("Concat", *sizes, *g.pick([], [g.ints([1])]), axis=0)
    result = g.op("Reshape", g.pick(x, y), target, allowzero=g.randint(0, 1))
    return [result, g.op("Shape", y), g.op("Shape", g.op("Abs", y))][: g.pick(1, 1, 3)]


@pattern("evaluate", "Add", "Sub", "Softmax")
def repeated_work(g):
    x, y = g.input([2, 2]), g.pick(g.input([2, 2]), g.op("Neg", g.floats([2, 2])))
    if g.random() < 0.3:
        return [g.op("Softmax", x, axis=g.pick(0, 1, -1)) for _ in "ab"]
    op = g.pick("Add", "Sub")
    return [g.either_way(op, x, g.pick(y, y, g.floats(g.pick([], [1, 1, 1]), 2.0))) for _ in "ab"]


@pattern("If", "Case", "argument", "unused ports", "unused node")
def branches(g):
    operands = [g.input([2]), g.pick(g.input([2]), g.floats([2]))]

    def branch():
        first, second = (g.pick("%a", "%b", "%c") for _ in "ab")
        return (
            f"graph(%a, %b) {{ %c = {g.pick('Neg(%a)', 'Sub(%a, %b)')} return {first}, {second} }}"
        )

    if g.random() < 0.3:
        graphs = " ".join(branch() for _ in "abc")
        return g.choice(g.op("Case", g.ints(g.randint(-1, 4)), *operands, graphs=graphs, outputs=2))
    known = g.op("Less", g.op("Size", operands[0]), g.ints(g.pick(0, 1, 3, [0])))
    condition = g.pick(known, g.input([], "bool"))
    return g.choice(g.op("If", condition, *operands, graphs=branch() + branch(), outputs=2))


@pattern("unused ports")
def loops(g):
    step = g.pick("Add(%a, %b)", "Mul(%a, %w)", "Neg(%a)")
    body = f"graph(%i, %a, %b, %w) {{ %one = const i64[] [1] %j = Add(%i, %one) %c = {step}"
    body += f" return %j, %c, {g.pick('%b', '%b', '%a', '%w')} }}"
    test = "graph(%i, %a, %b, %w) { %n = const i64[] [2] %go = Less(%i, %n) return %go }"
    inputs = g.ints(g.randint(0, 2)), g.input([2]), g.input([2]), g.floats([2])
    return g.op("While", *inputs, graphs=test + body, outputs=3, num_carried=3)[1:]


@pattern("sink Transpose")
def channels_last(g):
    y = g.op("MaxPool", g.input([2, 3, 3, 3], varies=0), kernel_shape=[1, 1], data_format="NHWC")
    axes = g.ints(g.axes(4))
    return g.pick(
        lambda: g.either_way("Sub", y, g.floats(g.pick([], [3], [3, 1], [3, 1, 3], [1] * 5))),
        lambda: g.op(
            "Concat", y, g.pick(g.op("Neg", y), g.floats([2, 3, 3, 3])), axis=g.axes(4, 1)[0]
        ),
        lambda: g.op("Pad", y, g.ints(g.choices([0, 1, 2], k=8)), mode=g.pick("constant", "edge")),
        lambda: g.op("ReduceSum", y, axes, keepdims=g.randint(0, 1)),
    )()
