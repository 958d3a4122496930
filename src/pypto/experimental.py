"""What upstream keeps under this name."""

from pypto.frontend.ops.indexed import gather_in_l1, gather_in_ub
from pypto.frontend.ops.products import transposed_batchmatmul
from pypto.frontend.options import get_operation_options, set_operation_options

__all__ = [
    "gather_in_l1",
    "gather_in_ub",
    "get_operation_options",
    "set_operation_options",
    "transposed_batchmatmul",
]
