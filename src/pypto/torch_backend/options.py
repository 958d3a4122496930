"""What `torch.compile(..., options={...})` may ask of the backend."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from pypto.error import FeError
from pypto.torch_backend.operators import name_of


@dataclass(frozen=True)
class BackendOptions:
    eager: bool | frozenset[str] = False
    """The ops that torch runs itself. True stands for those that cannot be compiled."""
    exact: bool = False
    """Forbids the rewrites that round differently from the graph."""
    progress: bool = True

    @staticmethod
    def read(given: Mapping[str, Any] | None) -> BackendOptions:
        known, chosen = [field.name for field in fields(BackendOptions)], dict(given or {})
        for name, value in chosen.items():
            if name not in known:
                raise FeError(
                    f"the pypto backend has no option {name!r}; it has {', '.join(known)}"
                )
            is_listed = name == "eager" and isinstance(value, list | tuple | set | frozenset)
            if is_listed and all(isinstance(item, str) for item in value):
                chosen[name] = frozenset(value)
            elif not isinstance(value, bool):
                kinds = (
                    "True, False or a list of ops' names" if name == "eager" else "True or False"
                )
                raise FeError(f"the option {name} takes {kinds}, not {value!r}")
        return BackendOptions(**chosen)

    def leaves_to_torch(self, op: Any) -> bool:
        names = {name_of(op), name_of(op).partition(".")[2]}
        return isinstance(self.eager, frozenset) and not names.isdisjoint(self.eager)
