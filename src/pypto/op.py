"""Every op, as `pypto.op.add` and so on."""

from pypto.frontend.ops import *  # noqa: F403
