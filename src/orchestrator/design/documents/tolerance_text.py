"""One tolerance as text writes it, and what it is for."""

from __future__ import annotations

import math
import re

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents import dtype_names, expressions, notation
from orchestrator.design.documents.dtype_names import dtypes_in
from orchestrator.design.documents.expressions import NAME
from orchestrator.design.documents.facts import Tolerance
from orchestrator.design.documents.spelling import near_miss
from orchestrator.design.documents.text import mentions, name_key
from pypto.source import Location

GENERAL = ""
"""The key of the tolerance that holds where no other does."""

ABSOLUTE = (
    r"atol|绝对(?:误差|容差)|abs(?:olute|\.)?[ _](?:tol|err|diff)\w*|absolute"
    r"|最大误差|max(?:imum)?[ _](?:err|diff)\w*"
)
RELATIVE = r"rtol|相对(?:误差|容差)|rel(?:ative|\.)?[ _](?:tol|err|diff)\w*|relative"
HALVES = {ABSOLUTE, RELATIVE}
BITWISE = (
    r"bit-?wise|bit-?exact|bit for bit|exact(ly)? (match|equal)|^exact$"
    r"|逐位|二进制一致|完全一致|精确匹配"
)
WITHIN = (
    r"(?:within|differ by(?: at most| up to)?|off by|±|\+/-|误差不超过|相差不超过)\s*±?(\d)"
    r"(?![\d^*⁻/%]|\.\d|e-?\d|\s*(?:ulp|个\s*ulp|%|times|倍|x\b))"
)
BOTH = r"(?:\btolerance|容差|容忍度|精度阈值|^\W*(?:误差|error))"
WHOLE = r"^(tolerances?|tol|容差|精度容差|容忍度|(精度|误差)?阈值|threshold)$"
_POWER = r"(?:\s*(?:\^|\*\*)\s*(?:\(-?\d+\)|-?\d+)|[⁻⁰¹²³⁴-⁹]+)"
AMOUNT = (
    rf"{notation.NUMBER}"
    rf"(?:\s*[×*x]\s*10{_POWER}|{_POWER}|\s*%|(?<=\b1)\s*/\s*\d+(?![\d.eE]))?"
)
_GARBLED = r",\d|\.\d|\s?[eE](?![A-Za-z])\s?[-+]?\s?\d*|(?<=\d)-\d|[Ol]\d"
"""What may follow the part of a mistyped number that reads as one."""
FOR_ALL = r"default|all|others?|outputs?|general|global|overall|rest|else|type|mode|any"
_LINK = (
    r"(?:[\s:=<|为是]|不超过|不大于|小于|等于|低于|应|须|需"
    r"|of|is|must|should|be|below|under|within|at most|less than){0,40}"
)


def key_for(output: str, dtype: str) -> str:
    """Of a tolerance that is for one output, one dtype, both or neither."""
    return f"{output} {dtype}".strip()


def keys_in(text: str, outputs: list[str], location: Location) -> list[str]:
    dtype_names.refuse_misspelt(text, location)
    words = dict.fromkeys([*re.findall(NAME, text), *text.split()])
    named = [name for name in words if name in outputs]
    if not named and (alone := re.fullmatch(rf"\W*(?:(?i:for|output) |输出\s*)?({NAME})\W*", text)):
        named = [name for name in outputs if name_key(name) == name_key(alone[1])]
        is_generic = mentions(f"^({FOR_ALL}|results?)$", alone[1]) or dtypes_in(alone[1])
        if not named and not is_generic and near_miss(alone[1], outputs):
            named = [alone[1]]
    # In "float16, accumulated in float32", the second is not what the tolerance is for.
    text = re.sub(NAME, lambda word: "" if word[0] in named else word[0], text)
    dtypes = dtypes_in(dtype_names.without_remarks(text)) or dtypes_in(text)
    dtypes = dtypes[:1] if mentions("accum|累加|内部|golden|comput|计算", text) else dtypes
    return [key_for(name, dtype) for name in named or [""] for dtype in dtypes or [""]]


def amount_of(text: str, what: str, location: Location) -> float:
    number = expressions.number_in(re.sub(r"(?<=\d)\s*x", "*", text).replace("%", "/100"))
    if number is None or number < 0 or not math.isfinite(number):
        message = f"{what} is `{text}`; write a number that is not negative, such as 1e-3"
        raise DesignError(Problem.BAD_FIELD, message, location)
    return float(number)


def refuse_garbled(text: str, amount: re.Match[str], location: Location) -> None:
    """Of `0,001` and `1e -3`, which would be read as 0 and 1."""
    rest = text[amount.end() :]
    is_pair = re.match(r",\d+(\.\d|[eE])", rest) and not re.search(r"(?<![\w.-])\d+$", amount[0])
    if re.match(_GARBLED, rest) and not is_pair:
        written = re.split(r"[\s=:]", amount[0])[-1] + re.split(r"(?<=\d)[^\w.,-]|, ", rest)[0]
        message = f"the tolerance `{written}` is no number; write it as in 0.001 or 1e-3"
        raise DesignError(Problem.BAD_FIELD, message, location)


def tolerance_in_text(text: str, location: Location) -> Tolerance | None:
    def amount(word: str) -> float | None:
        between = rf"(?:\s*\(\w+\))?\)?(?:\s*[=/,]\s*(?:{ABSOLUTE}|{RELATIVE}))?{_LINK}"
        match = re.search(rf"(?:{word}){between}({AMOUNT})", text, re.IGNORECASE)
        if match:
            refuse_garbled(text, match, location)
            return amount_of(match[1], word.split("|")[0], location)
        return None

    paired = rf"([ar]tol)\s*[/,]\s*([ar]tol){_LINK}({AMOUNT})\s*[/,]\s*({AMOUNT})"
    text = re.sub(paired, r"\1=\3, \2=\4", text, flags=re.IGNORECASE)
    atol, rtol = amount(ABSOLUTE), amount(RELATIVE)
    if atol is not None or rtol is not None:
        return Tolerance(atol=atol or 0, rtol=rtol or 0, location=location)
    if within := re.search(WITHIN, text, re.IGNORECASE):
        return Tolerance(atol=int(within[1]), rtol=0, location=location)
    if both := re.search(rf"{BOTH}{_LINK}({AMOUNT})(?!\s*(ulp|个|位|bit))", text, re.IGNORECASE):
        refuse_garbled(text, both, location)
        if 0 <= (limit := amount_of(both[1], "the tolerance", location)) < 1:
            return Tolerance(atol=limit, rtol=limit, location=location)
    is_bitwise = mentions(BITWISE, text) and not mentions(r"\bno[tn]?\b|n't|不|无需|无法", text)
    return Tolerance(atol=0, rtol=0, location=location) if is_bitwise else None
