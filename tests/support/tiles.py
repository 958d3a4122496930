"""Short ways to run tile code."""

import numpy as np

import asctile


@asctile.jit
def whole(pointer, shape, location="Auto"):
    return asctile.copy_in(asctile.global_tensor(pointer, shape), [0] * len(shape), shape, location)


@asctile.jit
def write(value, pointer, row=0):
    """Writes the `row`th of a stack of values like this one."""
    shape = list(getattr(value, "shape", [1]))
    target = asctile.global_tensor(pointer + row * int(np.prod(shape)), shape)
    asctile.copy_out(value, target, [0] * len(shape))


@asctile.jit
def _apply(function: asctile.ConstExpr, shapes: asctile.ConstExpr, out, a, b, c):
    results = function(*[whole(x, shape) for x, shape in zip((a, b, c), shapes, strict=False)])
    for row, result in enumerate(results if isinstance(results, list) else [results]):
        write(result.to(out.dtype), out, row)


def computed(function, *arrays, like):
    """What `function` makes of whole tiles, in the shape and dtype of `like`. A list is stacked."""
    out = np.full_like(like, 99)
    _apply[1](function, [x.shape for x in arrays], out, *(*arrays, None, None, None)[:3])
    return out


def check(function, *arrays, expected, dtype=np.float32, tolerance=1e-5):
    expected = np.array(expected, dtype, order="C")
    found = computed(function, *arrays, like=expected)
    if tolerance:
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(found, expected)
