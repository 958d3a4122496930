"""What ATen's ops mean in the graph. The rest are decomposed by torch until they are these."""

from pypto.tracing.from_torch.rules import (  # noqa: F401
    arithmetic,
    embeddings,
    gradients,
    layers,
    making,
    ranking,
    reducing,
    selecting,
    shaping,
    sliding,
)
from pypto.tracing.from_torch.rules.registry import RULES, Rule

__all__ = ["RULES", "Rule"]
