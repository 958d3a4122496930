"""Kernels whose body is Ascend C that the user pastes in.

They get the signature and the tiling struct that a tile kernel with the same parameters would, so
a generated body can be pasted back as it is.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import jinja2

from pypto.asctile.capture import Piece, TileCapture
from pypto.asctile.errors import TileError
from pypto.asctile.inline import NOT_CODE
from pypto.asctile.options import KernelType
from pypto.chips import Chip
from pypto.compiled import CompiledKernel
from pypto.graph import ir, ops
from pypto.graph.scalars import Var
from pypto.lower import cpp
from pypto.lower.emit import distinct_names, entry_name

_WORKSPACE_BYTES = 75 << 20
_INDENT = "    "
# Modes 1, 2 and 4 stay within a group of cores.
_MEETS_ALL_CORES = re.compile(r"\bSyncAll\b|\bCrossCoreSetFlag\b(?!\s*<\s*(?:0x)?[124]\b)")
_QUALIFIERS = {
    KernelType.AIV_ONLY: "__vector__",
    KernelType.AIC_ONLY: "__cube__",
    KernelType.MIX_AIV_HARD_SYNC: "__mix__(0, 1)",
    KernelType.MIX_AIC_HARD_SYNC: "__mix__(1, 0)",
    KernelType.MIX_AIV_1_0: "__mix__(0, 1)",
    KernelType.MIX_AIC_1_0: "__mix__(1, 0)",
    KernelType.MIX_AIC_1_1: "__mix__(1, 1)",
    KernelType.MIX_AIC_1_2: "__mix__(1, 2)",
}


class _SnippetPrinter:
    """Spells the scalar control flow round the snippets, under names that theirs cannot hide."""

    def __init__(self, graph: ir.Graph, capture: TileCapture) -> None:
        self.snippets = capture.snippets
        self.ahead: list[str] = []
        self.declarations: list[str] = []
        self.names: dict[object, str] = {capture.block_idx: "GetBlockIdx()"}
        self.notation = cpp.CppNotation(self.names.get)
        self.pointers = distinct_names(graph.parameters)
        self.extents = distinct_names(variable.name for variable in graph.extents)
        for name, buffer in zip(self.pointers, graph.parameters.values(), strict=True):
            if buffer.byte_offset == 0 and buffer.storage not in self.names:
                self._declare(buffer.storage, "GM_ADDR", name)
        for name, variable in zip(self.extents, graph.extents, strict=True):
            self._declare(
                variable, "const int64_t", f"reinterpret_cast<__gm__ Extents*>(tiling)->{name}"
            )

    def _declare(
        self, thing: ir.Storage | Var | ir.Cell, kind: str = "int64_t", value: str = "0"
    ) -> str:
        if thing not in self.names:
            self.names[thing] = f"outer{len(self.names)}_{cpp.identifier(thing.name)}"
            self.declarations.append(f"{kind} {self.names[thing]} = {value};")
        return self.names[thing]

    def _text(self, piece: Piece) -> str:
        if isinstance(piece, ir.Storage):
            return self.names[piece]
        return piece if isinstance(piece, str) else self.notation.format(piece)

    def _nested(self, heading: str, block: ir.Block) -> list[str]:
        lines = [textwrap.indent(line, _INDENT) for line in self.block(block)]
        return [f"{heading} {{", *lines, "}"] if lines else []

    def block(self, block: ir.Block) -> Iterator[str]:
        text = self.notation.format
        for statement in block:
            match statement:
                case ir.Branch() if snippet := self.snippets.get(statement):
                    code = "".join(map(self._text, snippet.pieces)).strip("\n").rstrip()
                    if snippet.before_function:
                        self.ahead += [] if code in self.ahead else [code]
                        continue
                    if where := snippet.location:
                        yield cpp.comment(f"{where.short}: {where.text}")
                    yield code
                case ir.Branch(int(), if_true):
                    yield from self.block(if_true)
                case ir.Branch(condition, if_true, if_false):
                    yield from self._nested(f"if ({text(condition)})", if_true)
                    yield from self._nested(f"if (!({text(condition)}))", if_false)
                case ir.Loop(index, trips, body):
                    name = self._declare(index)
                    test = (
                        self._declare(statement.proceed)
                        if statement.proceed
                        else f"{name} < ({text(trips)})"
                    )
                    yield from self._nested(f"for ({name} = 0; {test}; ++{name})", body)
                case ir.SetCell(cell, scalar):
                    yield f"{self._declare(cell)} = {text(scalar)};"
                case ir.GetCell(variable, cell):
                    yield f"{self._declare(variable)} = {self._declare(cell)};"
                case ir.Value(op) if op in (ops.full, ops.bitcast, ops.cast):
                    pass  # a scalar that nothing uses, or the call that does is refused below
                case _:
                    raise TileError(
                        "asctile.inline cannot be mixed with tile operations in one kernel",
                        getattr(statement, "location", None),
                    )


def _kernel_type(code: str) -> KernelType:
    def uses(*words: str) -> bool:
        return re.search(rf"\b({'|'.join(words)})\b", code) is not None

    if uses("ASCEND_IS_AIC", "ASCEND_IS_AIV"):
        return KernelType.MIX_AIC_1_2
    if uses("Mmad", "Fixpipe", "LoadData"):
        return KernelType.AIC_ONLY
    return KernelType.MIX_AIV_1_0 if uses("SyncAll", "CrossCoreSetFlag") else KernelType.AIV_ONLY


def compile_pasted(graph: ir.Graph, capture: TileCapture, chip: Chip) -> CompiledKernel:
    """`graph` holds the body of one block."""
    printer, options = _SnippetPrinter(graph, capture), capture.options
    body = "\n".join(printer.block(graph.body))
    code = re.sub(NOT_CODE, " ", "\n".join([*printer.ahead, body]), flags=re.DOTALL)
    kind = options.kernel_type or (
        KernelType.AIC_ONLY if options.matmul_cube_only else _kernel_type(code)
    )
    in_batch = _MEETS_ALL_CORES.search(code)
    template = Path(__file__).with_name("pasted.cpp.j2").read_text(encoding="utf-8")
    source = jinja2.Template(template, trim_blocks=True, keep_trailing_newline=True).render(
        title=cpp.comment(f"{graph.name} for {chip.name}, from inline Ascend C"),
        extents=printer.extents,
        helpers={
            name: text
            for name, text in cpp.HELPERS.items()
            if f"{name}(" in code and f"int64_t {name}(" not in code
        },
        has_floats="FloatOfBits(" in code,
        ahead=printer.ahead,
        batch_mode_guard=in_batch and cpp.BATCH_MODE_GUARD,
        qualifier=f"{_QUALIFIERS[kind]} {cpp.BATCH_MODE}" if in_batch else _QUALIFIERS[kind],
        entry=entry_name(graph),
        pointers=printer.pointers,
        declarations=[
            line for line in printer.declarations if line.split(" = ")[0].split()[-1] in code
        ],
        body=textwrap.indent(body, 2 * _INDENT),
    )
    return CompiledKernel(
        name=graph.name,
        entry=entry_name(graph),
        platform=chip.name,
        source=source,
        extents=graph.extents,
        blocks=capture.block_num,
        workspace_bytes=_WORKSPACE_BYTES if re.search(r"\bworkspace\b", code) else 0,
        written=(True,) * len(graph.parameters),
        stages=(),
        notes=(),
        levels={},
        auto_sync=options.auto_sync,
    )
