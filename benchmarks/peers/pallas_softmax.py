"""Softmax in Pallas's interpret mode, eight rows (a TPU's least block) to a program."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas


def kernel(x, y):
    weights = jnp.exp(x[...] - x[...].max(-1, keepdims=True))
    y[...] = weights / weights.sum(-1, keepdims=True)


@jax.jit
def call(x):
    block = pallas.BlockSpec((8, x.shape[1]), lambda i: (i, 0))
    shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return pallas.pallas_call(
        kernel, shape, grid=(len(x) // 8,), in_specs=[block], out_specs=block, interpret=True
    )(x)


def softmax(x: np.ndarray) -> np.ndarray:
    return np.asarray(call(x))
