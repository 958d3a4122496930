"""The lines that random goldens are made of. `goldens.Blanks` says what fills each blank."""

from collections.abc import Callable
from dataclasses import dataclass

from differential import rounding

FLOAT, INTEGER, BOOL = "f", "iu", "b"
NUMBER, BITS, ANY = FLOAT + INTEGER, INTEGER + BOOL, FLOAT + INTEGER + BOOL


@dataclass(frozen=True)
class Step:
    numpy: str | None
    torch: str | None
    takes: str
    error: Callable | None = None
    """From `rounding`. Without it, and for integers, there is one right answer."""
    jumps: bool = False
    """It is not continuous, so it only takes values that no rounding has left in doubt."""
    either_zero: bool = False
    """The libraries' own choice between 0 and -0 depends on the processor."""
    truncates: bool = False
    """So does what a float gives that does not fit the integer type."""


def steps(takes, *lines, **traits):
    """A line is `numpy | torch`, with `-` for none, or one text in which `xp` is the library."""
    found = []
    for line in lines:
        first, _, second = line.partition("  |  ")
        texts = first.replace("xp.", "np."), (second or first).replace("xp.", "torch.")
        found.append(Step(*(None if text == "-" else text for text in texts), takes, **traits))
    return found


def unary(names):
    return [f"xp.{name}({{x}})" for name in names.split()]


def binary(*signs):
    return [f"{{x}} {sign} {{{other}}}" for sign in signs for other in "yyc"]


ARITHMETIC = [
    *steps(NUMBER, *binary("*"), "{x} + {y}", "{x} - {y}", "-{x}", "abs({x})", "xp.square({x})"),
    # Torch rounds the number to a 16-bit tensor's type, which the golden in float64 does not.
    *steps(NUMBER, "{x} + {c}", "{x} - {c}", "{c} - {x}", error=rounding.relative),
    *steps(FLOAT, *binary("/")),
    *steps(NUMBER, *binary("//", "%"), "xp.fmod({x}, {y})", jumps=True, error=rounding.relative),
    *steps(NUMBER, *unary("sign floor ceil trunc round"), jumps=True, either_zero=True),
    *steps(
        NUMBER,
        "xp.maximum({x}, {y})",
        "xp.minimum({x}, {y})",
        "xp.fmax({x}, {y})",
        "xp.clip({x}, {c}, {c2})",
        "-  |  F.relu({x})",
        either_zero=True,
    ),
    *steps(FLOAT, "xp.nan_to_num({x})", "xp.heaviside({x}, {y})", jumps=True),
    *steps(FLOAT, "xp.copysign({x}, {fresh})", "xp.signbit({fresh})"),
    *steps(ANY, "xp.where({mask}, {x}, {y})", "-  |  {x}.masked_fill({mask}, {c})"),
]
FUNCTIONS = [
    *steps(
        FLOAT,
        *unary("exp exp2 expm1 log log2 log10 log1p sqrt reciprocal tanh sinh cosh"),
        *unary("arcsin arccos arctan arcsinh arccosh arctanh"),
        "xp.hypot({x}, {y})",
        "{c} / {x}",
        "{x} ** {power}",
        "np.cbrt({x})  |  torch.rsqrt({x})",
        *(f"-  |  {line}" for line in unary("sigmoid erf erfc")),
        "-  |  F.leaky_relu({x}, 0.1)",
        "-  |  F.elu({x})",
        error=rounding.relative,
    ),
    *steps(
        FLOAT,
        *unary("sin cos tan"),
        "xp.arctan2({x}, {y})",
        "{x} ** {y}",
        "-  |  torch.xlogy({x}, {y})",
        error=rounding.relative,
        jumps=True,
    ),
    *steps(
        FLOAT,
        "xp.logaddexp({x}, {y})",
        "-  |  torch.lerp({x}, {fresh}, 0.75)",
        *(f"-  |  F.{name}({{x}})" for name in ("gelu", "silu", "softplus", "logsigmoid", "mish")),
        "-  |  F.gelu({x}, approximate='tanh')",
        "-  |  F.hardsigmoid({x})",
        error=rounding.cancelling,
    ),
]
INTEGERS = [
    *steps(INTEGER, *binary("<<", ">>"), "{c} // {x}"),
    *steps(
        INTEGER,
        *binary("//", "%", "**"),
        "xp.fmod({x}, {y})",
        "-  |  torch.div({x}, {y}, rounding_mode='floor')",
        error=rounding.relative,
        jumps=True,
    ),
    # Of the lowest integer, torch's is sometimes negative.
    *steps(INTEGER, "np.gcd({x}, {y})  |  torch.gcd({x}, {y}).abs()"),
    *steps(BITS, *binary("&", "|", "^"), "~{x}"),
    *steps(ANY, *binary("<", ">=", "==", "!="), *unary("isnan isinf isfinite logical_not")),
    *steps(ANY, *(f"xp.logical_{name}({{x}}, {{y}})" for name in ("and", "or", "xor"))),
    *steps(BOOL, "{x} + {y}", "{x} * {y}"),
]
CASTS = [
    *steps(ANY, "{x}.astype({float})  |  {x}.to({float})", "{x}.astype(bool)  |  {x}.bool()"),
    *steps(BITS, "{x}.astype({integer})  |  {x}.to({integer})"),
    *steps(FLOAT, "{x}.astype({integer})  |  {x}.to({integer})", truncates=True),
    *steps(
        FLOAT,
        "np.nan_to_num({x}).round().clip(-128, 127).astype(np.int8)"
        "  |  {x}.nan_to_num().round().clamp(-128, 127).to(torch.int8)",
    ),
]
REDUCTIONS = [
    *steps(
        ANY,
        "{x}.sum({axis}, keepdims={keep})",
        "{x}.sum()",
        "{x}[{whole_mask}].sum()",
        "xp.nansum({x}, {axis})",
        error=rounding.summed,
    ),
    *steps(FLOAT, "{x}.mean({axis}, keepdims={keep})", "{x}.mean()", error=rounding.averaged),
    *steps(NUMBER, "{x}.prod({axis})", error=rounding.multiplied),
    *steps(FLOAT, "{x}.var({axis}, keepdims=True)", error=rounding.variance),
    *steps(FLOAT, "{x}.std({axis}, keepdims=True)", error=rounding.deviation),
    *steps(FLOAT, "xp.linalg.norm({x}, 2, {axis})", error=rounding.length),
    *steps(
        ANY,
        "xp.amax({x}, {axis}, keepdims={keep})",
        "xp.amin({x}, {axis}, keepdims={keep})",
        "{x}.max()",
        "{x}[{whole_mask}].min()",
        "np.nanmin({x}, {axis})  |  -",
        "xp.linalg.norm({x}, math.inf, {axis})",
        either_zero=True,
    ),
    *steps(
        ANY,
        "{x}.argmax({axis})",
        "{x}.argmin({axis})",
        "{x}.argmax()",
        "{x}.any({axis})",
        "{x}.all({axis})",
        "xp.count_nonzero({x}, {axis})",
        "-  |  {x}.max({axis}).indices",
    ),
]
SCANS = [
    *steps(ANY, "{x}.cumsum({axis})", error=rounding.summed),
    *steps(NUMBER, "{x}.cumprod({axis})", error=rounding.multiplied),
    *steps(
        NUMBER,
        "np.maximum.accumulate({x}, {axis})  |  {x}.cummax({axis}).values",
        "np.minimum.accumulate({x}, {axis})  |  {x}.cummin({axis}).indices",
        either_zero=True,
    ),
    *steps(ANY, "xp.diff({x}, 1, {axis})"),
]
SORTS = [
    *steps(
        NUMBER,
        "np.sort({x}, {axis})  |  {x}.sort({axis}, descending={keep}).values",
        "np.sort({x}, {axis})[..., :2]  |  {x}.topk({few}, {axis}, largest={keep}).values",
        "np.median({x}, {axis})  |  {x}.median({axis}).values",
        "-  |  {x}.kthvalue({few}, {axis}).values",
        "-  |  {x}.median()",
        either_zero=True,
    ),
    *steps(
        ANY,
        "np.argsort({x}, {axis}, 'stable')  |  {x}.argsort({axis}, descending={keep})",
        "-  |  {x}.topk({few}, {axis}).indices",
        "xp.isin({x}, {table})",
        "np.searchsorted(np.sort({table}), {x}, {side})"
        "  |  torch.bucketize({x}, {table}.nan_to_num().sort().values, right={keep})",
    ),
]
PRODUCTS = [
    *steps(
        NUMBER,
        "{x} @ {matrix}",
        "{x} @ {matrix}",
        "xp.einsum('...i,...i->...', {x}, {fresh})",
        "{x}.swapaxes(-1, -2) @ {fresh}",
        "-  |  F.linear({x}, {matrix}.T, {bias})",
        error=rounding.summed,
    ),
    *steps(FLOAT, "softmax({x}, {axis})  |  -", error=rounding.probability_in_steps),
    *steps(FLOAT, "-  |  {x}.softmax({axis})", error=rounding.probability),
    *steps(
        FLOAT,
        "-  |  {x}.log_softmax({axis})",
        "np.logaddexp.reduce({x}, {axis}, keepdims=True)  |  {x}.logsumexp({axis}, True)",
        error=rounding.logarithm,
    ),
    *steps(
        FLOAT,
        "-  |  F.layer_norm({x}, {x}.shape[-1:])",
        "-  |  F.rms_norm({x}, {x}.shape[-1:], eps=1e-5)",
        error=rounding.standardised,
    ),
    *steps(
        FLOAT,
        "-  |  F.scaled_dot_product_attention({x}, {keys}, {values}, is_causal={keep})",
        "-  |  F.scaled_dot_product_attention({x}, {keys}, {values}, {visible})",
        error=rounding.attended,
    ),
    *steps(FLOAT, "-  |  F.cross_entropy({x}, {classes})", error=rounding.loss),
]
ATTENTION = [
    *steps(FLOAT, "{x} @ {keys}.swapaxes(-1, -2)", error=rounding.summed),
    *steps(FLOAT, "softmax({x}, -1)  |  {x}.softmax(-1)", error=rounding.probability_in_steps),
    *steps(FLOAT, "{x} @ {matrix}", error=rounding.summed),
]
"""Drawn as a whole, since the generator rewrites these lines together."""
LAYOUT = steps(
    ANY,
    "{x}.swapaxes({axis}, -1)",
    "{x}.reshape(-1)",
    "{x}.reshape(*{x}.shape[:-1], 2, {x}.shape[-1] // 2)",
    "{x}[{lead}None]",
    "{x}[{lead}{slice}]",
    "{x}[{lead}{slice}]",
    "{x}[{lead}{place}]",
    "xp.flip({x}, ({axis},))",
    "xp.roll({x}, {few}, {axis})",
    "xp.concatenate([{x}, {fresh}], {axis})",
    "xp.stack([{x}, {fresh}], {axis})",
    "np.repeat({x}, 2, {axis})  |  {x}.repeat_interleave(2, {axis})",
    "xp.tile({x}, (2,))",
    "xp.tril({x}, {place})",
    "xp.diagonal({x})",
    "np.pad({x}, 1)  |  F.pad({x}, (1, 2))",
)
GATHERS = steps(
    ANY,
    "{x}[{lead}{index}]",
    "{x}[{lead}{index}]",
    "np.take({x}, {index}, {axis})  |  {x}.index_select({axis}, {index})",
    "np.take_along_axis({x}, {along}, {axis})  |  {x}.gather({axis}, {along})",
    "{x}[xp.arange(len({x})), {classes}]",
    "{x}[{rows}, {columns}]",
    "-  |  F.embedding({rows}, {x})",
    "-  |  F.one_hot({index}, {x}.shape[{axis}])",
    "-  |  {x}.scatter({axis}, {along}, {spread})",
    "-  |  {x}.index_copy({axis}, {index}, {slices})",
    "-  |  {x}.index_fill({axis}, {index}, {c})",
)
WRITES = [
    *steps(
        ANY,
        "{target}[{lead}{index}] = {slices}",
        "{target}[{lead}{index}] = {c}",
        "np.put_along_axis({target}, {along}, {spread}, {axis})"
        "  |  {target}.scatter_({axis}, {along}, {spread})",
        "{target}[{lead}{slice}] = {c}",
        "{target}[{whole_mask}] = {c}",
        "{target}[...] = {same}",
    ),
    *steps(NUMBER, "{target} += {same}", "{target} *= {c}", "{target}[{lead}{place}] -= {whole}"),
    *steps(
        NUMBER,
        "np.add.at({target}, {rows}, {term})  |  {target}.index_add_({axis}, {index}, {slices})",
        "-  |  {target}.scatter_add_({axis}, {along}, {spread})",
        error=rounding.summed,
    ),
]
CHECKS = [
    *steps(NUMBER, "assert ({x} != {c}).all()", "assert ({x} > -100).all(), 'too small'"),
    *steps(FLOAT, "if xp.isnan({x}).any(): raise ValueError('not a number')"),
    *steps(NUMBER, "assert {x}.max() < 1000"),
]

KINDS = [
    *(ARITHMETIC, ARITHMETIC, FUNCTIONS, INTEGERS, INTEGERS, CASTS, REDUCTIONS, REDUCTIONS),
    *(SCANS, SORTS, PRODUCTS, LAYOUT, LAYOUT, GATHERS, WRITES),
] * 2 + [CHECKS, ATTENTION]
"""Each step draws a kind, and then a line of it."""
