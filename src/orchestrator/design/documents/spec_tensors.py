"""A SPEC's inputs and outputs, from tables or from bullets."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from orchestrator.base import limits
from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents import dtype_names, notation
from orchestrator.design.documents.dtype_names import dtypes_in
from orchestrator.design.documents.expressions import NAME, names_in
from orchestrator.design.documents.facts import Direction, TensorEntry
from orchestrator.design.documents.markdown import Document, Line, Row, Table
from orchestrator.design.documents.sections import is_case_table, only_describes, topic_of
from orchestrator.design.documents.text import mentions
from pypto.source import Location

NAME_COLUMN = (
    r"^(变量|名称|名字|参数|张量|name|tensor|variable|param|arg)",
    r"^(输入|输出|input|output|权重|weight)s?\s*(名称?|张量|参数|变量|name|tensor)?$",
    r"名|name",
)
NOTE_COLUMN = r"说明|备注|描述|含义|约束|note|desc|remark|meaning|comment|constraint"
_DIRECTION_WORD = r"^(?:可选|optional )?(?:(输入|入参|权重|in|inputs?|weight)|(输出|out|outputs?))"
_SIDE = r"(?:输入|输出|input |output )"
_OPTIONAL = r"optional|可选|可为空"
_ATTRIBUTE = r"shape|dtype|type|format|range|name|形状|数据类型|类型|名称|范围|default|默认值?"


def read_tensors(document: Document) -> list[TensorEntry]:
    plain = replace(
        document,
        tables=[table for table in document.tables if not only_describes(table.trail)],
        lines=[line for line in document.lines if not only_describes(line.trail)],
    )
    entries = _listed(plain)
    covered = {entry.direction for entry in entries}
    if None not in covered and covered != {"input", "output"}:
        entries += [entry for entry in _listed(document) if entry.direction not in covered]
    if len(entries) > limits.TENSORS:
        message = f"the SPEC lists more than {limits.TENSORS} tensors; list only the operator's"
        raise DesignError(Problem.LIMIT, message, entries[limits.TENSORS].location)
    return entries


def _listed(document: Document) -> list[TensorEntry]:
    entries = [entry for table in document.tables for entry in _from_table(table)]
    directed = [entry for entry in entries if entry.direction]
    names = {entry.name for entry in directed}
    entries = directed + [e for e in entries if not e.direction and e.name not in names]
    for kind in ("bullet", "code", "prose"):
        covered = {entry.direction for entry in entries if entry.shape or entry.shape_like}
        if None not in covered:
            lines = _with_attributes(line for line in document.lines if line.kind == kind)
            lines = [line for line in lines if _side_of(line) not in covered]
            found = (entry for line in lines for entry in _from_line(line))
            entries += [entry for entry in found if entry.direction not in covered]
    return _without_repeats(entries)


def _side_of(line: Line) -> str:
    topic = topic_of(line.trail)
    return _direction(line.text.strip("# ")) or topic or ""


def _without_repeats(entries: list[TensorEntry]) -> list[TensorEntry]:
    """A SPEC may list a tensor again for another dtype. Otherwise the first listing counts."""
    kept: dict[tuple[Any, ...], TensorEntry] = {}
    for entry in entries:
        key = entry.direction, entry.name or entry.location
        first = kept.setdefault(key, entry)
        if first.dtypes and first.shape == entry.shape:
            dtypes = tuple(dict.fromkeys(first.dtypes + entry.dtypes))
            kept[key] = first.model_copy(update={"dtypes": dtypes})
    return list(kept.values())


def _direction(text: str) -> Direction | None:
    match = re.match(_DIRECTION_WORD + r"(?![a-z0-9_])", text.strip(), re.IGNORECASE)
    return None if match is None else "input" if match[1] else "output"


def _from_table(table: Table) -> Iterator[TensorEntry]:
    topic = topic_of(table.trail)
    if topic in ("aside", "cases") or is_case_table(table):
        return
    side = table.column(
        r"方向|direction|^i/o$|^io$|in/out|输入/输出|input/output|角色|role|类别|kind"
    )
    shape = table.column(r"shape|形状", r"^(维度|尺寸|dims?|dimensions|size)$")
    dtype = table.column(r"dtype|数据类型|data type", r"类型|type|精度", besides=(side, shape))
    name = table.column(*NAME_COLUMN, besides=(side, shape, dtype))
    if name is None and (topic in ("input", "output", "tensors") or side is not None):
        name = 0 if 0 not in (side, shape, dtype) else side
    if name is None or shape is None:
        return
    if side is None:
        sides = (
            column
            for column in range(len(table.header))
            if column != name and _is_direction_column([row.cells[column] for row in table.rows])
        )
        side = next((c for c in sides if not mentions(NOTE_COLUMN, table.header[c])), None)
    note = table.column(NOTE_COLUMN, besides=(name, shape, dtype))
    values = table.column(r"range|范围|值域|取值|^values?$", besides=(name, shape, dtype))
    default = _direction(table.header[name]) if name != side else None
    if topic in ("input", "output") and default is None:
        default = "input" if topic == "input" else "output"
    stated = None
    for row in table.rows:
        # A blank cell stands for one that is merged with the cell above.
        stated = _direction(row.cell(side)) if row.cell(side) else stated
        direction = stated or default or _prefix_direction(row.cells[name])
        for tensor in _names(row, name):
            texts = (row.cell(column) for column in (shape, dtype, note, values))
            entry = make_entry(tensor, row.location, direction, *texts)
            remark = re.search(rf"\b{tensor}\s*\(\s*({NAME})\s*\)", row.cells[name], re.ASCII)
            is_firm = not mentions(_OPTIONAL, " ".join(row.cells))
            yield entry.model_copy(update={"is_firm": is_firm, "alias": remark and remark[1]})


def _is_direction_column(cells: list[str]) -> bool:
    return any(cells[:1]) and all(_direction(cell) for cell in cells if cell)


def _prefix_direction(cell: str) -> Direction | None:
    """Of `输入 x` and `y (output)`. A bare `out` is only a name."""
    remark = next((inside for _, inside in notation.bracketed(cell)), "")
    return _direction(remark) or (_direction(cell) if len(cell.split()) > 1 else None)


def _names(row: Row, column: int) -> list[str]:
    """`q, k, v (packed)` gives three names; a cell of prose gives one that is empty."""
    text = re.sub(r"[(\[].*[)\]]", " ", row.cells[column]).strip()
    text = re.sub(_DIRECTION_WORD + r"[\s:]+(?=[a-z_])", "", text, flags=re.IGNORECASE)
    matches = (re.search(rf"{NAME}(\.\w+)*", part) for part in re.split(r"[,/]", text))
    return [match[0].replace(".", "_") for match in matches if match] or [""]


def make_entry(
    name: str,
    location: Location,
    direction: Direction | None,
    shape_text: str,
    dtype_text: str,
    note: str = "",
    range_text: str = "",
) -> TensorEntry:
    try:
        shape = notation.parse_shape(shape_text)
    except ValueError as error:
        shape = None  # the golden gives an output's
        if direction != "output":
            message = f"the shape of `{name}`: {error}. Write it as in [B, 2*H, 128]"
            raise DesignError(Problem.BAD_FIELD, message, location) from None
    axes = {symbol for extent in shape or () for symbol in names_in(extent)}
    is_scalar = notation.is_scalar_word(shape_text)
    if shape is None and re.fullmatch(r"(python )?(int|float|bool|str)\b.*", dtype_text):
        is_scalar = not notation.same_as(shape_text)
    dtypes = dtypes_in(dtype_names.without_remarks(dtype_text))
    spare = tuple(name for name in dtype_names.in_brackets(dtype_text) if name not in dtypes)
    dtype_like = None if dtypes else notation.same_as(dtype_text)
    if not dtype_like and not is_scalar:
        dtype_names.refuse_misspelt(dtype_text, location, is_list=True)
    return TensorEntry(
        name=name,
        location=location,
        direction=direction,
        shape=shape,
        dtypes=dtypes + spare,
        spare_dtypes=spare if dtypes else (),
        product=notation.as_product(shape_text),
        shape_like=None if shape else notation.same_as(shape_text),
        dtype_like=dtype_like,
        is_scalar=is_scalar,
        may_broadcast=notation.allows_broadcast(f"{shape_text}; {note}"),
        unit_axes=notation.unit_axes(shape_text),
        has_other_ranks=notation.allows_other_ranks(f"{shape_text}; {re.sub(r'[][]', '', note)}"),
        value_range=notation.parse_value_range(range_text, location, is_range_cell=True)
        or notation.parse_value_range(note, location, axes),
        note=note,
    )


def _with_attributes(lines: Iterable[Line]) -> list[Line]:
    """Joins `Name: x`, `Shape: [B]` and `Dtype: float16` into one line about one tensor."""
    joined: list[Line] = []
    seen: set[str] = set()
    for line in lines:
        match = re.match(rf"({_ATTRIBUTE})\s*[:=]", line.text, re.IGNORECASE)
        if match and line.is_nested:
            continue
        key = match[1].lower() if match else ""
        if key and seen and key not in seen and joined[-1].trail == line.trail:
            joined[-1] = replace(joined[-1], text=f"{joined[-1].text}, {line.text}")
            seen.add(key)
            continue
        # The heading above may be the tensor's name.
        title = line.trail[-1] if line.trail else ""
        heading = re.fullmatch(rf"[\d. ]*(?:{_SIDE}\W*)?({NAME})(?: ?\(.*\))?", title, re.I)
        if key not in ("", "name", "名称") and heading and not topic_of((heading[1],)):
            line = replace(line, text=f"{heading[1]}: {line.text}")
        joined.append(line)
        seen = {key} if key else set()
    return joined


def _from_line(line: Line) -> Iterator[TensorEntry]:
    """`x: [B, D], float16`, `Input x: shape=[B, D]`, or a name with such bullets under it."""
    topic, text = topic_of(line.trail), line.text.strip("# ")
    if topic in ("aside", "cases", "precision", "dynamic"):
        return
    direction: Direction | None = topic if topic in ("input", "output") else None
    lead = _DIRECTION_WORD + r"(?:\s*(?:tensors?|张量|规格|shape))?(?![a-z0-9_])\s*\d?\s*(:?)\s*"
    if marked := re.match(lead, text, re.IGNORECASE):
        rest = text[marked.end() :]
        is_own_name = direction and re.match(r"[\[(]|shape|b?float|int|fp|bf|same|与|$", rest)
        if not is_own_name:
            direction, text = "input" if marked[1] else "output", rest
    elif topic not in ("input", "output", "tensors"):
        return
    details = [detail for detail in line.details if mentions(rf"^({_ATTRIBUTE})", detail)]
    shared = re.match(rf"((?:{NAME}\s*[,/]\s*)+{NAME})\s*(?=[:(\[])", text)
    names = re.findall(NAME, shared[1]) if shared else []
    parts = [f"{name} {text[shared.end() :]}" for name in names] if shared else None
    for part in parts or _one_tensor_each(text):
        if entry := _from_phrase(", ".join([part, *details]), line, direction):
            yield entry


def _one_tensor_each(text: str) -> list[str]:
    parts: list[str] = []
    for part in notation.split_outside_brackets(text, ",;"):
        starts = re.match(rf"(?!{_ATTRIBUTE}|values?\b|in\b){NAME}\s*:?\s*\[", part, re.IGNORECASE)
        if not parts or (starts and "[" in parts[-1] and not dtypes_in(part.split("[")[0])):
            parts.append(part)
        else:
            parts[-1] += f", {part}"
    return parts


def _from_phrase(text: str, line: Line, direction: Direction | None) -> TensorEntry | None:
    named = re.match(rf"(?:(?:name|名称)\s*[:=]\s*)?({NAME})", text, re.IGNORECASE)
    is_anonymous = not named or dtypes_in(named[1]) or named[1].lower() == "shape"
    name, rest = ("", text) if is_anonymous or not named else (named[1], text[named.end() :])
    shape_text = _shape_within(rest)
    dtypes = dtypes_in(" ".join(_leading_dtype_parts(rest)))
    if line.kind == "prose" and not re.match(r"\s*[-—:=(\[]", rest):
        return None
    if shape_text:
        note = rest.replace(shape_text, "", 1)
    elif mentions(r"scalar|标量", rest) or re.match(r"\W*(int|float|bool|str)\b", rest):
        shape_text, note = "scalar", rest
    elif notation.same_as(rest) and re.match(r"\s*[:(,]", rest):
        shape_text, note = rest, rest
    elif mentions(r"(any|arbitrary) shape|任意\s*(形状|维度|shape)", rest):
        shape_text, note = "any", rest
    else:
        return None
    if shape_text != "scalar":
        dtype_names.refuse_misspelt(note.split(". ")[0], line.location)
    spare = dtype_names.in_brackets(note)
    firm = [dtype for dtype in dtypes if dtype not in spare or dtype == dtypes[0]]
    try:
        dtype_text = " / ".join(firm) + f" ({' / '.join(spare)})" * bool(spare and firm)
        dtype_text = dtype_text or (rest if notation.same_as(rest) else "")
        entry = make_entry(name, line.location, direction, shape_text, dtype_text, note)
        return entry.model_copy(update={"is_firm": bool(dtypes) and not mentions(_OPTIONAL, text)})
    except DesignError:
        if line.kind == "bullet" and re.match(r"\s*:?\s*(shape\W*)?\[", rest):
            raise
        return None


def _leading_dtype_parts(text: str) -> Iterator[str]:
    """The first run of dtypes: "float16, accumulated in float32" names one."""
    started = False
    for part in re.split(r"[,;()。]|\. | - |—", text):
        has_dtype = bool(dtypes_in(part))
        if started and not (has_dtype and len(part.split()) <= 3 and part.isascii()):
            return
        started |= has_dtype
        yield part


def _shape_within(text: str) -> str:
    if labelled := re.search(r"(?:shape|形状)\W{0,3}?(?:为|is)?\s*(?=[\[(])", text, re.IGNORECASE):
        inside = next((inside for _, inside in notation.bracketed(text[labelled.end() :])), "")
        return text[labelled.end() :][: len(inside) + 2]
    for start, inside in notation.bracketed(text, "["):
        before = text[max(start - notation.WINDOW, 0) : start]
        is_subscript = re.search(NAME + "$", before) and not dtypes_in(before)
        if not is_subscript and not mentions(r"(range|values?|\bin|∈|范围|取值)\W*$", before):
            return text[start:][: len(inside) + 2]
    for start, inside in notation.bracketed(text):
        is_tuple = re.search("[,×]| x ", inside) and re.fullmatch(
            r"[\w\s,×*+/.-]*", inside, re.ASCII
        )
        if is_tuple and not dtypes_in(inside):
            return text[start:][: len(inside) + 2]
    crossed = re.search(r"(?<!\w)\w+(?: *× *\w+)+", text, re.ASCII)
    return crossed[0] if crossed and dtypes_in(text) else ""
