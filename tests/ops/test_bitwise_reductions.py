"""A reduction needs only its record: the tracer, the scheduler and the language find it there."""

import numpy as np
import pytest
from printing.kit import Operator

FOLDS = ", ".join(f"np.bitwise_{op}.reduce(x, axis={{0}})" for op in ("and", "or", "xor"))


@pytest.mark.parametrize(
    ("declared", "axis"), [("i32[B, N]", 1), ("i64[N, 5]", 0), ("u8[B, 37]", 1), ("bool[B, N]", 1)]
)
def test_bitwise_reductions(tmp_path, declared, axis):
    operator = Operator(tmp_path, f"x: {declared}", FOLDS.format(axis)).build(on_model=True)
    for sizes in ({"B": 3, "N": 0}, {"B": 2, "N": 3}, {"B": 9, "N": 2500}):
        x = operator.arguments(sizes)["x"]
        bits = np.random.default_rng(0).integers(256, size=x.nbytes, dtype=np.uint8)
        x = (bits & 1 if x.dtype == bool else bits | 0x12).view(x.dtype).reshape(x.shape)
        operator.agrees(sizes, x=x)
