"""Constants as Python source."""

from __future__ import annotations

import math
from typing import Any

import numpy as np


def python_source(value: Any) -> str | None:
    """It may name `math`, `np`, `ml_dtypes` or `torch`. None where there is no such spelling."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value).replace("inf", "math.inf").replace("nan", "math.nan")
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    if type(value) in (tuple, list):
        items = [python_source(item) for item in value]
        if None in items:
            return None
        text = ", ".join(map(str, items))
        return f"[{text}]" if isinstance(value, list) else f"({text}{',' * (len(items) == 1)})"
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        name = np.dtype(value).name
        return f"np.{name}" if hasattr(np, name) else f"ml_dtypes.{name}"
    kind = f"{type(value).__module__}.{type(value).__name__}"
    return {"torch.dtype": str(value), "torch.device": f"torch.{value!r}"}.get(kind)
