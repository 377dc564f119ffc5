"""Small models in the text form, and the ways to damage one thing in them."""

import json
import math
import re
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

DTYPES = {
    name: np.dtype(getattr(ml_dtypes, long, long))
    for name, long in re.findall(
        r"(\w+)=(\w+)",
        """f32=float32 f64=float64 f16=float16 bf16=bfloat16 bool=bool str=object c64=complex64
        i8=int8 i16=int16 i32=int32 i64=int64 u8=uint8 u16=uint16 u32=uint32 u64=uint64 i4=int4
        u4=uint4 i2=int2 u2=uint2 f8e4m3fn=float8_e4m3fn f8e4m3fnuz=float8_e4m3fnuz
        f8e5m2=float8_e5m2 f8e5m2fnuz=float8_e5m2fnuz f4e2m1=float4_e2m1fn f8e8m0=float8_e8m0fnu""",
    )
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}
INTEGERS = [
    0,
    0,
    1,
    -1,
    -1,
    2,
    3,
    -3,
    13,
    70,
    2**31 - 1,
    -(2**31),
    2**32,
    2**62,
    2**63 - 1,
    -(2**63),
]
FLOATS = [0.0, -1.0, 1e-30, 1e9, 3e38, -3e38, np.inf, -np.inf, np.nan]
STRING = r'"(?:[^"\\]|\\.)*"'
VALUE = rf"%(?:{STRING}|[\w./-]+)"
NUMBER = r"(?<![\w.])-?\d[\d.]*(?:e-?\d+)?"


@dataclass(frozen=True)
class Operand:
    value: np.ndarray | list | dict | None
    container: str = ""  # The type of one that is no tensor.
    labels: str = ""
    is_constant: bool = False


@dataclass(frozen=True)
class Model:
    operands: dict  # By name, with the `%`.
    body: str  # From the first node to the closing brace.

    def text(self, declare):
        """`declare(shape)` gives what an input's type says of its shape."""
        inputs, constants = [], []
        for name, x in self.operands.items():
            if x.container:
                inputs.append(f"{name}: {x.container}")
            elif x.is_constant:
                constants.append(f"{name}{x.labels and ': '}{x.labels} = {_constant(x.value)}\n")
            else:
                inputs.append(f"{name}: {NAMES[x.value.dtype]}{declare(x.value.shape)}{x.labels}")
        return f"graph({', '.join(inputs)}) {{\n{''.join(constants)}{self.body}"

    def feeds(self):
        fed = (item for item in self.operands.items() if not item[1].is_constant)
        return {name[1:].strip('"'): x.value for name, x in fed}

    def with_operand(self, name, **changes):
        return replace(
            self, operands=self.operands | {name: replace(self.operands[name], **changes)}
        )


def written_dtype(dtype):
    """The text form writes the narrow types as their bits, and complex numbers as two floats."""
    if dtype.kind == "c":
        return np.dtype(np.float32)
    is_plain = dtype.kind in "iuO" or dtype in (np.float32, np.float64)
    return dtype if is_plain else np.dtype(f"u{dtype.itemsize}")


def _constant(x):
    items = x.ravel().view(written_dtype(x.dtype)).tolist()
    listed = ", ".join(
        json.dumps(i, ensure_ascii=False) if x.dtype == object else str(i) for i in items
    )
    return f"const {NAMES[x.dtype]}{list(x.shape)} [{listed}]"


def _converted(x, dtype):
    x = np.asarray(x)
    if (x.dtype.kind == "O") != (dtype.kind == "O"):
        return np.full(x.shape, "1" if dtype.kind == "O" else 1, dtype)
    with np.errstate(all="ignore"):
        x = x.real if x.dtype.kind in "iuO" else np.asarray(x.real, np.float64)
        return np.asarray(x).astype(dtype)


def _with_odd_element(x, rng):
    x = x.copy()
    odd = _converted(rng.choice(FLOATS if "float" in x.dtype.name else INTEGERS), x.dtype)
    if x.size:
        x.flat[rng.randrange(x.size) if rng.random() < 0.7 else slice(None)] = odd[()]
    return x


def _with_other_shape(x, rng):
    shape = list(x.shape)
    axis = rng.randrange(len(shape) or 1)
    size = shape[axis] if shape else 1
    choices = [], [0], [0], [1], [max(size - 1, 0)], [size + 1], [2 * size], [size, 1], [2, size]
    shape[axis : axis + 1] = rng.choice(choices)
    if rng.random() < 0.1:
        shape = rng.choice([[], [0], [1] * 12, [0, 2**40], [2**29, *shape[1:-1], 0]])
    return np.resize(x if x.size else _converted(0, x.dtype), shape)


def _with_other_type(x, rng):
    return _converted(x, rng.choice([*DTYPES.values()][: rng.choice([12, 99])]))


def _damage_operand(model, name, rng):
    x = model.operands[name].value
    damage = rng.choice([_with_odd_element] * 3 + [_with_other_shape] * 3 + [_with_other_type])
    if isinstance(x, list):
        cut = rng.randrange(len(x) + 1)
        return model.with_operand(name, value=x[:cut] + [damage(i, rng) for i in x[cut : cut + 1]])
    if not isinstance(x, np.ndarray) or model.operands[name].container:
        return model
    if rng.random() < 0.03:
        element = NAMES[x.dtype]
        container, value = rng.choice(
            [(f"seq<{element}>", [x, x]), (f"opt<{element}>", x), ("map<i64,f32>", {1: 1.0})]
        )
        return model.with_operand(name, value=value, container=container, is_constant=False)
    return model.with_operand(name, value=damage(x, rng))


def _with_other_size(model, rng):
    """One size changes in all the operands, which so still agree. Only empty ones get huge."""
    arrays = {name: x.value for name, x in model.operands.items() if not x.container}
    old = rng.choice([size for x in arrays.values() for size in x.shape] or [0])
    is_empty = all(x.size == 0 for x in arrays.values() if old in x.shape)
    new = 2**24 if is_empty else rng.choice([0, 0, 0, 1])
    for name, x in arrays.items():
        shape = [new if size == old else size for size in x.shape]
        if old > 0 and math.prod(size or 1 for size in shape) < 2**50:
            model = model.with_operand(name, value=np.resize(x, shape))
    return model


def _odd_number(old, rng):
    if re.search("[.e]", old):
        return str(rng.choice(FLOATS))
    return str(rng.choice([*INTEGERS, *[int(old) - 1, int(old) + 1, 2 * int(old)] * 2]))


def _edits(body, rng):
    """Patterns, each with what replaces one of its matches."""

    def any_of(pattern):
        return rng.choice(re.findall(pattern, body))

    labels = ["{NCHW, channels-last}", "{NCW, channels-last}", "{NHWC}", "{NC, channels-last}"]
    labels += [
        "{NHWC, channels-last}",
        "{_, channels-last}",
        "{NCDHW, channels-last}",
        "{_, _, opencl}",
        "{NCHW, dnnl.blocked8}",
    ]
    texts = ["", "NHWC", "HWCN", "NCHW", "NCW", "SAME_UPPER", "channels-last", "reflect", "linear"]
    return [
        *[(NUMBER, lambda old: _odd_number(old, rng))] * 6,
        (rf"(?<=[\[ ])({NUMBER}|{STRING}), ?", lambda old: rng.choice(["", old + old])),
        (r"(?<== )\[[^\]]*\]", lambda _: rng.choice(["[]", "[1]", "1", "[0.5]", '["a"]'])),
        (rf"\w+ = (\[[^\]]*\]|{STRING}|{NUMBER})(, |(?=\}}))", lambda _: ""),
        (rf"(?<=[=,] ){STRING}", lambda _: f'"{rng.choice(texts)}"'),
        (rf"{VALUE}(?=[,)\n])", lambda _: rng.choice(["_", any_of(VALUE), any_of(VALUE)])),
        (rf"{VALUE}(?=[,)])", lambda old: f"{old} as {rng.choice([[], [4], [1, 4, 4, 4]])}"),
        (rf", {VALUE}", lambda old: rng.choice(["", old + old])),
        (rf"{VALUE}(?= = [A-Za-z.]+\()", lambda old: f"{old}, %extra"),
        (rf"{VALUE}(?= = )", lambda old: f"{old}: {rng.choice(labels)}"),
        (r"(?<=: )\{[^}]*\}", lambda _: rng.choice([*labels, "{}"])),
        (r"(?<=const )\w+", lambda _: rng.choice([*DTYPES])),
    ]


def damaged(model, rng):
    """The model with one thing wrong, and with some inputs as constants or the reverse."""
    share = rng.choice([0, 0, 0.5, 1])
    for name, x in model.operands.items():
        if not x.container and rng.random() < share:
            is_first = name == next(iter(model.operands)) and rng.random() < 0.7
            model = model.with_operand(name, is_constant=not (x.is_constant or is_first))
    if rng.random() < 0.15:
        return _with_other_size(model, rng)
    while True:
        if model.operands and rng.random() < 0.2:
            return _damage_operand(model, rng.choice([*model.operands]), rng)
        pattern, edit = rng.choice(_edits(model.body, rng))
        names = [found.span() for found in re.finditer(VALUE, model.body)]
        matches = [
            found
            for found in re.finditer(pattern, model.body)
            if not any(first < found.start() < last for first, last in names)
        ]
        if matches:
            found = rng.choice(matches)
            body = model.body[: found.start()] + edit(found[0]) + model.body[found.end() :]
            return replace(model, body=body)
