"""Makes the op `<op>_backward` the gradient of the op `<op>`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pypto.exported.manifest import Manifest
from pypto.graph.dtypes import FLOATS

_FLOATS = [dtype.value for dtype in FLOATS]


@dataclass(frozen=True)
class TorchOp:
    custom: Any
    manifest: Manifest
    parameters: list[str]

    def floating(self, tensors: slice) -> list[int]:
        dtypes = self.manifest.variants[0].dtypes[tensors]
        return [at for at, dtype in enumerate(dtypes) if dtype in _FLOATS]


def link_backward(forward: TorchOp, backward: TorchOp) -> None:
    """Does nothing unless their signatures fit, as one may be named so for another reason."""
    own, theirs = ([x.name for x in op.manifest.inputs] for op in (forward, backward))
    shared, given = [x for x in theirs if x in own], [x for x in theirs if x not in own]
    results = forward.floating(slice(len(own), None))
    wanted = [theirs[at] for at in backward.floating(slice(len(theirs))) if theirs[at] in own]
    missing = [x for x in forward.manifest.inputs if x.name not in shared]
    fits = (len(given), len(backward.manifest.outputs)) == (len(results), len(wanted))
    is_pure = not any(x.is_updated for x in forward.manifest.inputs)
    if not (fits and is_pure and all(x.is_optional for x in missing)):
        return

    def keep(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        named = dict(zip(forward.parameters, inputs, strict=True))
        ctx.save_for_backward(*(named.pop(name) for name in own))
        ctx.attributes = {k: x for k, x in named.items() if k in backward.parameters}

    def differentiate(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        tensors = dict(zip(own, ctx.saved_tensors, strict=True))
        for name in (x for x in own if (tensors[x] is None) == (x in shared)):
            built = "with" if name in shared else "without"
            raise ValueError(f"{backward.manifest.name} was built only {built} {name}")
        tensors = {name: tensors[name] for name in shared}
        tensors |= dict(zip(given, (gradients[at] for at in results), strict=True))
        found = backward.custom(**tensors, **ctx.attributes)
        by_name = dict(zip(wanted, found if len(wanted) > 1 else [found], strict=True))
        return tuple(map(by_name.get, forward.parameters[: len(ctx.needs_input_grad)]))

    forward.custom.register_autograd(differentiate, setup_context=keep)
