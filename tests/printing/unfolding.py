"""What a graph does at some sizes, as terms that depend on no name, nor on how loops are said."""

import numpy as np

from pypto.graph import ir, ops
from pypto.graph.evaluate import Evaluator
from pypto.graph.scalars import Expr


def unfolded(graph, tensors, extents):
    """For each tensor, a digest of every op, shape and tile shape that leads to its contents."""
    unfolder = _Unfolder(extents)
    for position, (storage, array) in enumerate(tensors.items()):
        unfolder.bind(storage, array.copy())
        unfolder.contents[storage] = position
    unfolder.bind(ir.STATUS.storage, np.zeros(ir.STATUS_BYTES, np.uint8))
    unfolder.run(graph.body)
    return [unfolder.contents[storage] for storage in tensors]


class _Unfolder(Evaluator):
    def __init__(self, extents):
        super().__init__(extents)
        self.terms, self.contents, self.last_whole = {}, {}, {}

    def _step(self, statement):
        super()._step(statement)
        if isinstance(statement, ir.Declare):
            self.contents[statement.storage] = "local"
            self.last_whole.pop(statement.storage, None)
        elif isinstance(statement, ir.Value):
            self.terms[statement] = self._term(statement)
        elif isinstance(statement, ir.Store):
            storage, term = statement.buffer.storage, self.terms[statement.value]
            place = self._plain((statement.buffer.shape, statement.offsets))
            if 0 not in self._plain(statement.value.valid):
                self.contents[storage] = hash((self.contents[storage], term, place))
            is_whole = self._plain(statement.value.shape) == place[0] and not any(place[1])
            self.last_whole[storage] = (place[0], term) if is_whole else (None, None)

    def _plain(self, part):
        if isinstance(part, tuple):
            return tuple(map(self._plain, part))
        return self.resolve(part) if isinstance(part, Expr) else part

    def _term(self, value):
        op, attrs = value.op, dict(value.attrs)
        inputs = tuple(self.terms[operand] for operand in value.inputs)
        attrs.pop("failure", None)  # it names a line
        if op is ops.load:
            buffer = attrs.pop("buffer")
            shape, term = self.last_whole.get(buffer.storage, (None, None))
            if shape != self._plain(buffer.shape) or buffer.storage.is_argument:
                inputs = self.contents[buffer.storage], self._plain(buffer.shape)
            elif self._plain(value.shape) == shape and not any(self._plain(attrs["offsets"])):
                return term
            else:
                op, inputs = ops.view, (term,)
        if op is ops.view and not any(self._plain(attrs["offsets"])):
            source = value.inputs[0] if value.inputs else None
            if source and self._plain(source.shape) == self._plain(value.shape):
                return inputs[0]
        tile = value.hints.cube_tiles if op is ops.matmul else None
        if isinstance(op, ops.Pointwise | ops.Reduction):
            tile = value.hints.vector_tile
        box = self._plain((value.shape, value.valid, tuple(sorted(attrs.items()))))
        return hash((op.name, value.dtype, repr(box), inputs, tile))
