"""A stable text form of a graph, for dumps and tests."""

from __future__ import annotations

from collections.abc import Iterator

from pypto.graph import ir

_UNSAID = ("roles", "arity", "pairs", "update")


def format_graph(graph: ir.Graph) -> str:
    parameters = ", ".join(
        f"{name}: {buffer.dtype.value}{list(buffer.shape)}"
        for name, buffer in graph.parameters.items()
    )
    values = (statement for statement in ir.walk(graph.body) if isinstance(statement, ir.Value))
    names = {
        value: f"%{value.name}.{number}" if value.name else f"%{number}"
        for number, value in enumerate(values)
    }
    return "\n".join([f"kernel {graph.name}({parameters}):", *_block(graph.body, names), ""])


def format_statement(statement: ir.Statement) -> str:
    """Its first line, with each value by its name or its op."""
    values = (x for x in (statement, *ir.operands_of(statement)) if isinstance(x, ir.Value))
    return next(_statement(statement, {x: f"%{x.name or x.op.name}" for x in values}))


def _block(block: ir.Block, names: dict[ir.Value, str]) -> Iterator[str]:
    for statement in block:
        yield from (f"  {line}" for line in _statement(statement, names))


def _attribute(value: object) -> str:
    if isinstance(value, ir.Failure):
        return value.error
    return value.storage.name if isinstance(value, ir.Buffer) else str(value)


def _statement(statement: ir.Statement, names: dict[ir.Value, str]) -> Iterator[str]:
    match statement:
        case ir.Value(op, inputs, attrs, dtype, shape, valid):
            args = [names[x] for x in inputs] + [
                f"{k}={_attribute(v)}" for k, v in attrs.items() if k not in _UNSAID
            ]
            kind = f"{dtype.value}{list(shape)}" + (f" valid {list(valid)}" * (valid != shape))
            yield f"{names[statement]}: {kind} = {op.name}({', '.join(args)})"
        case ir.Declare(storage):
            yield f"local {storage.name}: {storage.nbytes} bytes"
        case ir.Store(value, buffer, offsets):
            yield f"{buffer.storage.name}{list(offsets)} <- {names[value]}"
        case ir.StoreRows(value, index, buffer):
            yield f"{buffer.storage.name}[{names[index]}] <- {names[value]}"
        case ir.Check(condition, failure):
            yield f"check {names[condition] if isinstance(condition, ir.Value) else condition}"
            yield f"  or {failure.error}: {failure.message}"
        case ir.ReadElement(variable, buffer, indices):
            yield f"{variable} = {buffer.storage.name}{list(indices)}"
        case ir.SetCell(cell, scalar):
            yield f"${cell.name} <- {scalar}"
        case ir.GetCell(variable, cell):
            yield f"{variable} = ${cell.name}"
        case ir.Loop(index, trips, body):
            limit = f" while {statement.proceed.name}" if statement.proceed else ""
            yield f"for {index} in range({trips}){limit}:"
            yield from _block(body, names)
        case ir.Branch(condition, if_true, if_false):
            yield f"if {condition}:"
            yield from _block(if_true, names)
            if if_false:
                yield "else:"
                yield from _block(if_false, names)
