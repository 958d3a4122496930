"""Convolution, pooling, resizing and `unfold`."""

from __future__ import annotations

from typing import Any

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32
from pypto.graph.ir import Value
from pypto.tracing.from_torch.rules.registry import Arguments, rule
from pypto.tracing.gradients.sweep import pulled_back
from pypto.tracing.symbols import Symbol, size, to_scalar
from pypto.tracing.tensors import convolution, layout, lookup, reductions, sampling, windows
from pypto.tracing.tensors.handle import Lens, stretching
from pypto.tracing.tensors.pointwise import cast


def _each(given: Any, rank: int) -> list[int]:
    numbers = [int(n) for n in given]
    return numbers * rank if len(numbers) == 1 else numbers


def _window(sizes: list[int], arguments: Arguments) -> windows.Window:
    defaults = {"stride": sizes, "padding": [0], "dilation": [1]}
    strides, padding, dilation = (
        _each(arguments.get(name) or default, len(sizes)) for name, default in defaults.items()
    )
    return windows.Window(sizes, strides, padding, dilation, arguments.get("ceil_mode", False))


def _window_of(weight: Value, arguments: Arguments) -> windows.Window:
    return _window([int(size(extent)) for extent in weight.shape[2:]], arguments)


@rule("convolution")
def convolve(
    arguments: Arguments, weight: Value, bias: Any, transposed: bool, output_padding: Any
) -> Value:
    x, window, groups = arguments["input"], _window_of(weight, arguments), int(arguments["groups"])
    if transposed:
        extents = [
            (x.shape[2 + at] - 1) * stride + window.reach(at) - 2 * window.padding[at] + extra
            for at, (stride, extra) in enumerate(
                zip(window.strides, _each(output_padding, window.rank), strict=True)
            )
        ]
        result = convolution.image_gradient(x, weight, window, groups, extents)
    else:
        result = convolution.convolve(x, weight, window, groups)
    return result + layout.along(cast(bias, F32), 1, x.rank) if bias else result


@rule("convolution_backward")
def gradients(
    arguments: Arguments, grad_output: Value, weight: Value, transposed: bool
) -> list[Value | None]:
    x, window, groups = arguments["input"], _window_of(weight, arguments), int(arguments["groups"])
    of_image, of_weight, of_bias = arguments["output_mask"]
    results: list[Value | None] = [None] * 3
    if of_image and transposed:
        whole = convolution.convolve(grad_output, weight, window, groups)
        results[0] = layout.box(whole, [0] * x.rank, x.shape)
    elif of_image:
        results[0] = convolution.image_gradient(grad_output, weight, window, groups, x.shape[2:])
    if of_weight:
        image, gradient = (grad_output, x) if transposed else (x, grad_output)
        results[1] = convolution.weight_gradient(image, gradient, window, groups)
    if of_bias:
        others = [0, *range(2, x.rank)]
        results[2] = reductions.reduce(ops.sum, cast(grad_output, F32), others, False)
    return results


@rule("unfold")
def unfold(x: Value, dimension: int, size: Any, step: Any) -> Lens:
    if not x.rank:
        return stretching([to_scalar(size)])
    axis = layout.normalise_axis(dimension, x.rank)
    if size == 0:
        places = scalars.divide(x.shape[axis], int(step)) + 1
        return Lens(
            lambda _: ops.full((*layout.replaced(x.shape, axis, places), 0), 0, x.dtype), None
        )
    return Lens(lambda base: windows.frames(base, axis, int(size), int(step)), None)


@rule("im2col")
def columns(arguments: Arguments, kernel_size: Any) -> Value:
    slid = windows.patches(arguments["self"], _window(_each(kernel_size, 2), arguments))
    rows, places = (scalars.product(part) for part in (slid.shape[-5:-2], slid.shape[-2:]))
    return layout.reshape(slid, [*slid.shape[:-5], rows, places])


def _pooling(rank: int) -> None:
    def window(arguments: Arguments) -> windows.Window:
        return _window(_each(arguments["kernel_size"], rank), arguments)

    def highest(arguments: Arguments) -> Value:
        return windows.highest(arguments["self"], window(arguments))

    def highest_and_places(arguments: Arguments) -> list[Value]:
        x, shape = arguments["self"], window(arguments)
        slid = windows.patches(x, shape, ops.amax.identity(x.dtype))
        places = windows.patches(windows.image_positions(x, rank), shape, -1)
        return [highest(arguments), windows.place_of_highest(slid, places, range(-2 * rank, -rank))]

    def adaptive_highest(x: Value, output_size: Any) -> list[Value]:
        return windows.adaptive_highest(x, _each(output_size, rank))

    def average(arguments: Arguments, count_include_pad: bool, divisor_override: Any = 0) -> Value:
        x, shape = arguments["self"], window(arguments)
        count = divisor_override or windows.covered(x.shape[-rank:], shape, count_include_pad)
        return windows.total(x, shape) / count

    def adaptive(x: Value, output_size: Any) -> Value:
        for axis, count in enumerate(output_size, x.rank - rank):
            x = windows.adaptive_mean(cast(x, F32), axis, int(count))
        return x

    def highest_gradient(arguments: Arguments, grad_output: Value, indices: Value) -> Value:
        x = arguments["self"]
        flat = (
            layout.reshape(y, (*y.shape[:-rank], scalars.product(y.shape[-rank:])))
            for y in (x, indices, grad_output)
        )
        image, places, gradient = flat
        blank, axis = ops.full(image.shape, 0, F32), image.rank - 1
        is_skipped = ops.eq(places := lookup.narrowed(places), -1)
        places = lookup.checked(ops.where(is_skipped, 0, places), image.shape[-1])
        terms = ops.where(is_skipped, 0, cast(gradient, F32))
        total = lookup.put_along(blank, axis, places, terms, ops.add)
        return layout.reshape(total, x.shape)

    def average_gradient(
        arguments: Arguments, grad_output: Value, count_include_pad: bool, divisor_override: Any
    ) -> Value:
        def forward(x: Value) -> Value:
            return average({**arguments, "self": x}, count_include_pad, divisor_override)

        return pulled_back(forward, arguments["self"], grad_output)

    def adaptive_gradient(arguments: Arguments, grad_output: Value) -> Value:
        counts = [*map(size, grad_output.shape[-rank:])]
        return pulled_back(lambda x: adaptive(x, counts), arguments["self"], grad_output)

    rule(f"max_pool{rank}d")(highest)
    rule(f"max_pool{rank}d_with_indices")(highest_and_places)
    rule(f"adaptive_max_pool{rank}d")(adaptive_highest)
    rule(f"max_pool{rank}d_with_indices_backward", f"adaptive_max_pool{rank}d_backward")(
        highest_gradient
    )
    rule(f"avg_pool{rank}d_backward")(average_gradient)
    rule(f"_adaptive_avg_pool{rank}d_backward")(adaptive_gradient)
    rule(f"avg_pool{rank}d")(average)
    rule(f"adaptive_avg_pool{rank}d", f"_adaptive_avg_pool{rank}d")(adaptive)


for _rank in (1, 2, 3):
    _pooling(_rank)


def _sizes_and_scales(given: Arguments) -> list[tuple[Any, Any]]:
    """Of each axis of an image, from either overload."""
    extents = next(iter(given.values())).shape[2:]
    scales = [x for name, x in given.items() if name.startswith("scales")]
    scales = scales or given["scale_factors"] or [None] * len(extents)
    sizes = given["output_size"] or [
        int(n * scale) if isinstance(n, int) and isinstance(scale, float) else None
        for n, scale in zip(extents, scales, strict=True)
    ]
    return [*zip(sizes, scales, strict=True)]


def _is_static_resize(given: Arguments) -> bool:
    x = next(iter(given.values()))
    is_known = (
        isinstance(n, int) and not isinstance(s, Symbol) for n, s in _sizes_and_scales(given)
    )
    return x.dtype.is_float and not scalars.variables_of(*x.shape[2:]) and all(is_known)


@rule("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d", applies=_is_static_resize)
def upsample_linear(arguments: Arguments) -> Value:
    """Torch's decomposition takes differences of neighbours, which rounds more than its kernel."""
    x, is_aligned = next(iter(arguments.values())), arguments["align_corners"]
    *outer, last = enumerate(_sizes_and_scales(arguments), 2)
    # The last axis is gathered by the element, and so where there are fewest rows.
    shrinking = [entry for entry in outer if entry[1][0] < x.shape[entry[0]]]
    for axis, (count, scale) in (*shrinking, last, *(x for x in outer if x not in shrinking)):
        extent = x.shape[axis]
        step = 1 / scale if scale and scale > 0 else extent / count
        step = (extent - 1) / max(count - 1, 1) if is_aligned else step
        x = x if count == extent else sampling.resampled(x, axis, count, step, is_aligned)
    return cast(x, F32)
