"""What upstream PyPTO accepts. Our compiler takes more, but a blocked graph keeps to this."""

from __future__ import annotations

from pypto.graph import ops
from pypto.graph.dtypes import BF16, F16, F32, I8, I16, I32, I64, U8

MAX_RANK = 4
"""Of an op's operands."""
LARGEST_BLOCK = 1 << 24
"""Elements. More would pass the limit on the number of tiles."""
MOST_JOINED = 128
"""Operands of one `concat`."""

TILE_ALIGNMENT = 32
"""Bytes, of a vector tile's last extent."""
REDUCTION_TILE_BYTES = 64 * 1024
MOST_REDUCED_ROWS = 255

COMPARISONS = (ops.eq, ops.ne, ops.lt, ops.le, ops.gt, ops.ge)
TAKES_SCALAR = (
    *(ops.add, ops.sub, ops.mul, ops.div, ops.pow, ops.maximum, ops.minimum, ops.where),
    *COMPARISONS,
)
"""For any operand but the first."""
FLOAT32_ONLY = (ops.sigmoid, ops.sin, ops.cos, *COMPARISONS)
"""Among the floats."""
CASTABLE = (F32, F16, BF16, I64, I32, I16, I8, U8)
