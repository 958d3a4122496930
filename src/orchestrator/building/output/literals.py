"""Values as Python source, laid out as a formatter would."""

from __future__ import annotations

import dataclasses
import json
import math
from typing import Any

_WIDTH = 88


def literal(value: Any, indent: int = 0, used: int = 0) -> str:
    """`used` is how much of the first line lies between the indent and the value."""
    if isinstance(value, str):
        return json.dumps(value)
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
    if isinstance(value, dict):
        brackets, parts = "{}", [(f"{literal(key)}: ", item) for key, item in value.items()]
    elif isinstance(value, list | tuple):
        brackets, parts = "[]" if isinstance(value, list) else "()", [("", item) for item in value]
    elif dataclasses.is_dataclass(value):
        brackets, parts = f"{type(value).__name__}()", _fields(value)
    else:
        return repr(value)
    opener, closer = brackets[:-1], brackets[-1]
    items = ", ".join(label + literal(item, -(10**6)) for label, item in parts)
    flat = f"{opener}{items}{',' if brackets == '()' and len(parts) == 1 else ''}{closer}"
    if indent + used + len(flat) < _WIDTH:
        return flat
    inner = indent + 4
    lines = (f"{' ' * inner}{label}{literal(item, inner, len(label))},\n" for label, item in parts)
    return f"{opener}\n{''.join(lines)}{' ' * indent}{closer}"


def _fields(record: Any) -> list[tuple[str, Any]]:
    parts = []
    for field in dataclasses.fields(record):
        value, missing = getattr(record, field.name), dataclasses.MISSING
        default = field.default if field.default_factory is missing else field.default_factory()
        if default is missing:
            parts.append(("", value))
        elif value != default:
            parts.append((f"{field.name}=", value))
    return parts
