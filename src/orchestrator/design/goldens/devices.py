"""Moves a golden that picks an NPU onto the CPU, with or without `torch_npu` installed."""

from __future__ import annotations

import ast
import re
import sys
from copy import deepcopy
from operator import attrgetter
from typing import Any

NPU_MANAGEMENT = "__npu__"
_DEVICE = re.compile(r"npu(:\d*)?")


class NpuManagement:
    """Stands for `torch.npu`: one device is there, and configuring it does nothing."""

    def is_available(self) -> bool:
        return True

    def device_count(self) -> int:
        return 1

    def current_device(self) -> int:
        return 0

    def get_attribute(self, owner: Any, name: str, is_insisting: bool) -> Any:
        """`npu` or `is_npu`, which may also be a field of the user's own object."""
        if name == "is_npu" and _is_torchs(owner, "Tensor"):
            return is_insisting
        moves = _is_torchs(owner, "Tensor") or _is_torchs(owner, "nn.Module")
        return owner.cpu if name == "npu" and moves else getattr(owner, name)

    def get_type_name(self, owner: Any) -> str:
        """What to compare `owner.type` with. Only a device does not hold the renamed text."""
        return "npu" if _is_torchs(owner, "device") else "cpu"

    def __getattr__(self, name: str) -> NpuManagement:
        return self

    def __call__(self, *_: Any, **__: Any) -> None:
        return None


def _is_torchs(owner: Any, kind: str) -> bool:
    return "torch" in sys.modules and isinstance(owner, attrgetter(kind)(sys.modules["torch"]))


def _ask(method: str, *arguments: ast.expr) -> ast.Call:
    function = ast.Attribute(ast.Name(NPU_MANAGEMENT, ast.Load()), method, ast.Load())
    return ast.Call(function, [*arguments], [])


def _placed(new: ast.expr, old: ast.expr) -> ast.expr:
    return ast.fix_missing_locations(ast.copy_location(new, old))


class OntoCpu(ast.NodeTransformer):
    """A golden that insists on an NPU finds one. One that asks where a tensor is learns the truth,
    and so takes its path for the CPU, which is the reference."""

    is_insisting = False
    typed: ast.expr | None = None
    """Whose `type` is being compared."""

    def _insisting(self, test: ast.expr) -> ast.expr:
        self.is_insisting = True
        moved: ast.expr = self.visit(test)
        self.is_insisting = False
        return moved

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        node.test = self._insisting(node.test)
        return self.generic_visit(node)

    def visit_If(self, node: ast.If) -> ast.AST:
        if any(isinstance(arm[-1], ast.Raise) for arm in (node.body, node.orelse) if arm):
            node.test = self._insisting(node.test)
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        sides = (node.left, *node.comparators)
        owners = (x.value for x in sides if isinstance(x, ast.Attribute) and x.attr == "type")
        owner = None if self.is_insisting else next(owners, None)
        outer, self.typed = self.typed, owner and self.visit(deepcopy(owner))
        self.generic_visit(node)
        self.typed = outer
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if self.typed and node.value == "npu":
            return _placed(_ask("get_type_name", deepcopy(self.typed)), node)
        if isinstance(node.value, str) and _DEVICE.fullmatch(node.value):
            node.value = "cpu"
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        match node.values:
            case [ast.Constant("npu:"), ast.FormattedValue()]:
                return ast.copy_location(ast.Constant("cpu"), node)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.Attribute(ast.Name("torch" | "torch_npu"), "npu"):
                return ast.copy_location(ast.Name(NPU_MANAGEMENT, ast.Load()), node)
            case ast.Attribute(owner, "npu" | "is_npu" as name, ast.Load()):
                flags = ast.Constant(name), ast.Constant(self.is_insisting)
                return _placed(_ask("get_attribute", owner, *flags), node)
        return node
