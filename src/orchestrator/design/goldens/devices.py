"""Moves a golden that picks an NPU onto the CPU, with or without `torch_npu` installed."""

from __future__ import annotations

import ast
import re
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

    def __getattr__(self, name: str) -> NpuManagement:
        return self

    def __call__(self, *_: Any, **__: Any) -> None:
        return None


class OntoCpu(ast.NodeTransformer):
    """A golden that insists on an NPU finds one. One that asks where a tensor is learns the truth,
    and so takes its path for the CPU, which is the reference."""

    is_insisting = False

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
        asks = any(isinstance(x, ast.Attribute) and x.attr == "type" for x in sides)
        return node if asks and not self.is_insisting else self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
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
            case ast.Attribute(_, "is_npu") if not self.is_insisting:
                return ast.copy_location(ast.Constant(False), node)
            case ast.Attribute(_, "npu" | "is_npu"):
                node.attr = node.attr.replace("npu", "cpu")
        return node
