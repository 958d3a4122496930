"""What upstream keeps under this name."""

from pypto.frontend.ops.indexed import gather_in_l1, gather_in_ub
from pypto.frontend.ops.products import transposed_batchmatmul
from pypto.frontend.ops.reductions import online_softmax, online_softmax_update
from pypto.frontend.ops.unsupported import several_devices
from pypto.frontend.options import get_operation_options, set_operation_options

__all__ = [
    "gather_in_l1",
    "gather_in_ub",
    "get_operation_options",
    "nop",
    "online_softmax",
    "online_softmax_update",
    "set_operation_options",
    "shmem_load",
    "shmem_store",
    "transposed_batchmatmul",
]

shmem_load, shmem_store = several_devices("shmem_load"), several_devices("shmem_store")


def nop(in_tensors: object) -> None:
    """Upstream orders work with it. Here program order already holds."""
