"""Writes small GraphDefs without TensorFlow."""

import numpy as np

DTYPES = {np.float32: 1, np.int32: 3, np.int64: 9, np.bool_: 10}


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def dims(sizes):
    return b"".join(field(2, field(1, size)) for size in sizes)


def attribute(value):
    """A tuple is a shape, a type an element type, and bytes are an AttrValue already."""
    match value:
        case bool():
            return field(5, value)
        case int():
            return field(3, value)
        case str():
            return field(2, value)
        case type():
            return field(6, DTYPES[value])
        case tuple():
            return field(7, dims(value))
        case list():
            return field(1, b"".join(field(3, item) for item in value))
        case np.ndarray():
            return tensor(value.dtype.type, value.shape, field(4, value.tobytes()))
    return value


def tensor(dtype, shape, elements):
    return field(8, field(1, DTYPES[dtype]) + field(2, dims(shape)) + elements)


def node(name, op, *inputs, **attributes):
    entries = [field(5, field(1, k) + field(2, attribute(v))) for k, v in attributes.items()]
    return b"".join([field(1, name), field(2, op), *(field(3, x) for x in inputs), *entries])


def placeholder(name, dtype=np.float32, **attributes):
    return node(name, "Placeholder", dtype=dtype, **attributes)


def const(name, value, *controls, dtype=np.float32):
    return node(name, "Const", *controls, value=np.array(value, dtype))


def function(name, result, *nodes):
    """From the argument `a` to one result."""
    signature = field(1, name) + field(2, field(1, "a")) + field(3, field(1, "out"))
    body = b"".join(field(3, item) for item in nodes)
    return field(1, signature) + body + field(4, field(1, "out") + field(2, result))


def graph(*nodes, functions=(), producer=1000):
    library = field(2, b"".join(field(1, item) for item in functions))
    return b"".join(field(1, item) for item in nodes) + library + field(4, field(1, producer))
