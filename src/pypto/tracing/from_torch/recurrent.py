"""Torch's recurrent layers, as loops. Its own decompositions would unroll the sequence."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32
from pypto.graph.ir import Value
from pypto.graph.ops.recurrences import recurrence
from pypto.tracing.from_torch.tensors import Tensors
from pypto.tracing.tensors import contraction, layout
from pypto.tracing.tensors.handle import Handle
from pypto.tracing.tensors.pointwise import cast, widened
from pypto.tracing.trace import random_numbers, unsupported


@dataclass(frozen=True)
class _Cell:
    gates: tuple[str, ...]
    advance: Callable[..., Sequence[Value]]
    """From the input's and the hidden state's shares of each gate, and the states, to the next."""


def _named(name: str, value: Value) -> Value:
    value.name = value.name or name
    return value


def _lstm(ours: list[Value], theirs: list[Value], _: Value, cell: Value) -> list[Value]:
    write, forget, content, read = map(operator.add, ours, theirs)
    kept = _named("kept", ops.sigmoid(forget) * cell)
    cell = _named("next_cell", kept + _named("written", ops.sigmoid(write) * ops.tanh(content)))
    return [ops.sigmoid(read) * ops.tanh(cell), cell]


def _gru(ours: list[Value], theirs: list[Value], hidden: Value) -> list[Value]:
    reset = _named("reset", ops.sigmoid(ours[0] + theirs[0]))
    keep = _named("keep", ops.sigmoid(ours[1] + theirs[1]))
    candidate = _named("candidate", ops.tanh(ours[2] + reset * theirs[2]))
    return [candidate + keep * (hidden - candidate)]


def _plain(activation: Callable[[Value], Value]) -> _Cell:
    return _Cell(("share",), lambda ours, theirs, _: [activation(ours[0] + theirs[0])])


def _gates(cell: _Cell, value: Value, source: str) -> list[Value]:
    width = scalars.divide(value.shape[-1], len(cell.gates))
    return [
        _named(f"{source}_{gate}", ops.narrow(value, -1, at * width, width))
        for at, gate in enumerate(cell.gates)
    ]


@dataclass(frozen=True)
class _LayerWeights:
    """Of one layer in one direction."""

    input: Value
    hidden: Value
    biases: Sequence[Value]
    projection: Sequence[Value]

    @property
    def constants(self) -> dict[str, Value]:
        """What every step needs."""
        found = {"hidden_weight": [self.hidden], "hidden_bias": self.biases[1:]}
        return {name: x[0] for name, x in (found | {"projection": self.projection}).items() if x}


def _weights(parameters: Sequence[Value], count: int, has_biases: bool) -> Iterator[_LayerWeights]:
    each, biases_end = len(parameters) // count, 4 if has_biases else 2
    for start in range(0, len(parameters), each):
        own = parameters[start : start + each]
        yield _LayerWeights(own[0], own[1], own[2:biases_end], own[biases_end:])


def _product(rows: Value, weight: Value) -> Value:
    return ops.matmul(rows, ops.transpose(weight, 0, 1), F32)


def _split(joined: Value, like: Sequence[Value]) -> list[Value]:
    widths = [state.shape[-1] for state in like]
    return [ops.narrow(joined, 2, sum(widths[:at]), width) for at, width in enumerate(widths)]


def _direction(
    cell: _Cell, x: Value, initial: Sequence[Value], weights: _LayerWeights, is_reversed: bool
) -> tuple[Value, list[Value]]:
    """Every hidden state, and the last states. They are not rounded from step to step."""

    def update(state: Value, item: Value, weight: Value, *others: Value) -> Value:
        states = _split(state, initial)
        for part, name in zip(states, ("hidden", "cell"), strict=False):
            part.name = name
        theirs = _gates(cell, _named("from_hidden", _product(states[0], weight)), "hidden")
        if weights.biases:
            theirs = [*map(operator.add, theirs, _gates(cell, others[0], "bias"))]
        hidden, *rest = cell.advance(_gates(cell, item, "input"), theirs, *states)
        hidden = _product(hidden, others[-1]) if weights.projection else hidden
        hidden.name = "next_hidden"
        return ops.concat([hidden, *rest], 2) if rest else hidden

    weight = layout.permute(cast(weights.input, x.dtype), (1, 0))
    from_input = contraction.matmul(x, weight, wide=True)
    from_input = from_input + widened(weights.biases[0]) if weights.biases else from_input
    constants = [_named(name, widened(x)) for name, x in weights.constants.items()]
    start = layout.concat([*map(widened, initial)], 2)
    history = recurrence(update, start, from_input, constants, is_reversed)
    history.name, from_input.name = "states", "from_input"
    length = x.shape[0]
    every = layout.narrow(history, 0, 0 if is_reversed else 1, length)
    last = layout.narrow(history, 0, 0 if is_reversed else length, 1)
    return layout.narrow(every, 2, 0, initial[0].shape[2]), _split(last, initial)


def _layers(
    tensors: Tensors,
    cell: _Cell,
    input: Any,
    hx: Any,
    params: Any,
    has_biases: Any,
    num_layers: Any,
    dropout: Any,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Any, ...]:
    if not isinstance(has_biases, bool):
        raise unsupported("a packed sequence")
    if train and int(num_layers) > 1 and dropout != 0:
        raise random_numbers("dropout between recurrent layers in training")
    x = tensors.value(input)
    x = layout.permute(x, (1, 0, 2)) if batch_first else x
    initial = [tensors.value(state) for state in (hx if isinstance(hx, list | tuple) else [hx])]
    directions = (False, True) if bidirectional else (False,)
    count = int(num_layers) * len(directions)
    weights = _weights([*map(tensors.value, params)], count, has_biases)
    finals: list[list[Value]] = []
    for _ in range(int(num_layers)):
        outputs = []
        for is_reversed in directions:
            states = [layout.narrow(state, 0, len(finals), 1) for state in initial]
            output, last = _direction(cell, x, states, next(weights), is_reversed)
            outputs.append(output)
            finals.append(last)
        x = layout.concat(outputs, 2)
    x = layout.permute(x, (1, 0, 2)) if batch_first else x
    results = [x, *(layout.concat(states, 0) for states in zip(*finals, strict=True))]
    dtype = tensors.value(input).dtype
    return tuple(tensors.wrap(Handle(cast(result, dtype)), input.dtype) for result in results)


def recurrent_layers(tensors: Tensors) -> dict[Any, Callable[..., Any]]:
    """What stands for each of the functions that `nn.LSTM` and its kin call."""
    cells = {
        torch.lstm: _Cell(("write", "forget", "content", "read"), _lstm),
        torch.gru: _Cell(("reset", "keep", "candidate"), _gru),
        torch.rnn_tanh: _plain(ops.tanh),
        torch.rnn_relu: _plain(ops.relu),
    }
    return {function: functools.partial(_layers, tensors, cell) for function, cell in cells.items()}
