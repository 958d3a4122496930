"""What a phase's file has to satisfy, for whoever writes or edits it."""

from __future__ import annotations

from orchestrator.design.understanding.cutting import describe
from orchestrator.design.understanding.operator import Operator
from orchestrator.design.understanding.patterns import show
from pypto.graph import ops

_ALWAYS = (
    "Entry: one @pypto.frontend.jit function that returns nothing; tensors come first, annotated "
    "pypto.Tensor([extents], dtype). The wrapper allocates the outputs and calls it once.",
    "Writes: out[:] = v, out.move(v) or pypto.assemble(v, offsets, out). Never view and assemble "
    "one tensor.",
    "Vector tiles: set before use, 1 to 4 literal sizes, one for each axis of the operands, the "
    "last a multiple of 32 bytes.",
    "Elementwise: one dtype, one broadcast axis at a time, the tensor before the scalar.",
)
_DYNAMIC = (
    "Dynamic axes: annotate them pypto.DYNAMIC, loop over them with pypto.loop, and view blocks of "
    "fixed shape with valid_shape for the tail, (n - i * T).min(T).",
    "Loops: start an accumulator under pypto.is_loop_begin and write it out under "
    "pypto.is_loop_end; iterations that depend on each other need submit_before_loop=True.",
)
_BY_OP = (
    (
        (ops.matmul,),
        "Matmul: set_cube_tile_shapes takes [L0, L1] for m, k and n, with L0 dividing L1; operands "
        "share a dtype, out_dtype is required, and a_trans and b_trans transpose.",
    ),
    (
        (ops.sum, ops.amax, ops.amin, ops.prod),
        "Reductions: sum in FP32; for amax and amin the tile holds at most 64 KB and its "
        "second-last axis at most 255.",
    ),
    ((ops.cast,), "Casts: FP16 and BF16 meet only through FP32, and INT8 only through FP16."),
    ((ops.gather, ops.index_select), "Gather: the indexed axis cannot be tiled."),
    ((ops.concat,), "Concat: from 2 to 128 tensors."),
)


def constraints_of(operator: Operator, count: int) -> list[str]:
    phase, variant = operator.phase(count), operator.variants[0]
    module, loads = phase.modules[-1], {p.name: p.value for p in phase.computation.parameters}
    parameters = (
        f"{name}: {describe(value)}" if (value := loads[name]) else name
        for name in phase.parameters
    )
    lines = [f"Wrapper: {phase.stem}_wrapper({', '.join(parameters)}), doing modules 1 to {count}."]
    lines += [
        f"Returns {name}: {describe(value)}, "
        f"within {operator.tolerance(variant, name, value.dtype)}."
        for name, value in phase.outputs.items()
    ]
    lines += [f"Updates {name} in place, as the golden does." for name in phase.updates]
    lines += [
        f"Raises {x.failure.error} where the golden does: {x.failure.message}."
        for x in phase.checks
    ]
    lines.append(f"Gated for: {'; '.join(map(operator.label, operator.variants))}.")
    tiling = module.tiling
    wishes = [f"blocks of {size} on {axis}" for axis, size in tiling.blocks.items()]
    wishes += [f"vector tile {show(tiling.vector_tile)}"] if tiling.vector_tile else []
    if cube := tiling.cube_tiles:
        wishes.append(f"cube tiles {', '.join(map(show, (cube.m, cube.k, cube.n)))}")
    if wishes:
        lines.append(f"DESIGN.md asks for: {'; '.join(wishes)}.")
    used = {value.op for value in module.values}
    lines += [*_ALWAYS, *(_DYNAMIC if phase.computation.axes else ())]
    return lines + [text for kinds, text in _BY_OP if used & set(kinds)]
