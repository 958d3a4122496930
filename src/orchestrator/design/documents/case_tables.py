"""The cases that a document gives below its front matter, in tables and in lines."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator

from orchestrator.base.errors import DesignError
from orchestrator.design.documents import expressions, notation
from orchestrator.design.documents.case_text import CaseText
from orchestrator.design.documents.dtype_names import dtypes_in
from orchestrator.design.documents.expressions import NAME
from orchestrator.design.documents.facts import ListedCase
from orchestrator.design.documents.markdown import Document, Line, Row, Table, Trail
from orchestrator.design.documents.sections import is_case_table, topic_of
from orchestrator.design.documents.spelling import near_miss
from orchestrator.design.documents.text import mentions

_SPEED = r"^(性能|perf(ormance)?(?![a-z])|speed$)"
_SHAPE = r"shape|形状"
_NOTE = (
    r"说明|备注|描述|目的|重点|验证点|处理|\bnotes?\b|desc|remark|comment|purpose|why|behaviou?r"
)
_OUTPUT = r"输出|output|^out\b|^result"
_DTYPE = r"dtype|数据类型|data type"
_PROMISE = r"典型|用例|测试|验收|(?<!use )\bcases?\b|batches|\btest|typical|\bp\d|config|shapes\b"
_REFUSED = (
    r"报错|抛出|非法|不支持|拒绝|\braises?\b|\berror$|[a-z]Error\b|invalid|reject|unsupported"
)
_VALUES = r"范围|取值|值域|分布|随机|∈|\brange|\bvalues?\b|uniform|\brandom|\bin\s*[\[(]"
_CASE_LABEL = r"^(p\d[ _]?(shapes?|cases?|用例)?|(test|required) (shapes|cases)|典型配置)\s*:"


def read_body_cases(document: Document, names: Collection[str]) -> Iterator[ListedCase]:
    """`names` are those of the tensors and the symbols, by which a case is told from prose."""
    for table in document.tables:
        if _holds_cases(table, names):
            yield from _TableReader(table, names).cases()
    lines = (line for line in document.lines if _may_be_case(line))
    for trail, group in itertools.groupby(lines, key=lambda line: line.trail):
        yield from _in_lines(list(group), trail, names)


def _is_declared(text: str, names: Collection[str]) -> bool:
    symbol = expressions.symbol_in(text)
    return text in names or bool(symbol and set(expressions.names_in(symbol)) <= set(names))


def _holds_cases(table: Table, names: Collection[str]) -> bool:
    if is_case_table(table) or topic_of(table.trail) == "cases":
        return True
    # Under any heading, a column of sizes for a symbol makes the rows cases.
    return topic_of(table.trail) not in ("aside", "precision") and any(
        _is_declared(title, names) and all(row.cells[at].isdecimal() for row in table.rows)
        for at, title in enumerate(table.header)
    )


class _TableReader:
    def __init__(self, table: Table, names: Collection[str]) -> None:
        self.table, self.names = _upright(table, names), names
        header = self.table.header
        has_shapes = any(mentions(_SHAPE, title) for title in header)
        has_symbols = any(_is_declared(self._key(title) or "", names) for title in header)
        is_example = mentions(r"example|示例", " ".join(table.trail)) and not is_case_table(table)
        is_aside = topic_of(table.trail) == "aside"
        self.is_promise = has_shapes or ((has_symbols or not is_aside) and not is_example)

    def cases(self) -> Iterator[ListedCase]:
        for row in self.table.rows:
            if any(mentions(_REFUSED, cell) for cell in row.cells):
                continue
            text, order = CaseText(row.location, self.names), tuple[str, ...]()
            for title, cell in zip(self.table.header, row.cells, strict=True):
                if cell.strip("-—/ ") and not mentions(r"^(n/?a|无)$", cell):
                    self._take(text, title, cell)
                    order = _axis_order(title) or order
            if text:
                is_for_speed = any(mentions(_SPEED, cell) for cell in row.cells)
                yield from text.cases(
                    axis_order=order, is_required=self.is_promise, is_for_speed=is_for_speed
                )

    def _key(self, title: str) -> str | None:
        """The `B` of `B`, `Batch (B)` and `B (batch)`, and the `x` of `input x shape`."""
        if _is_declared(title, self.names):
            return title
        words = re.sub(
            rf"{_SHAPE}|{_DTYPE}|\binputs?\b|输入|轴|的", " ", title, flags=re.IGNORECASE
        )
        parts = [part.strip(" ._") for part in re.split(r"[()]", words)]
        declared = (part for part in parts if _is_declared(part, self.names))
        is_plain = expressions.symbol_in(parts[0]) and not _axis_order(title)
        return next(declared, parts[0] if is_plain and parts[0].isascii() else None)

    def _take(self, text: CaseText, title: str, cell: str) -> None:
        key = self._key(title)
        is_declared = key is not None and _is_declared(key, self.names)
        if not is_declared and mentions(rf"{_NOTE}|tol|容差|误差|期望|预期|expected", title):
            return
        if not is_declared and mentions(_OUTPUT, title):
            if mentions(rf"{_SHAPE}|^(输出|outputs?)$", title) and self.is_promise:
                text.add_outputs(cell)
        elif mentions(_DTYPE, title) and not mentions(_SHAPE, title):
            text.add_dtypes(cell, key if key and is_declared else "", is_list=True)
            text.named |= {title: cell} if re.fullmatch(NAME, title) else {}
            text.remarks.add(title)
        elif not is_declared and mentions(r"^(类型|精度|type|precision)$", title):
            text.add_dtypes(cell, is_list=bool(dtypes_in(cell)))
        elif key and (is_declared or not mentions(r"param|^args|attr|config|^dims$|^sizes$", key)):
            self._take_column(text, key, cell, is_declared, mentions(_SHAPE, title))
        elif mentions(_SHAPE, title) or _axis_order(title):
            text.add(cell, has_shapes=True)
        elif mentions(r"参数|属性|param|^args|attr", title):
            before = set(text.named)
            text.add(cell)
            lists = {key for key, value in text.named.items() if isinstance(value, tuple)}
            text.remarks |= lists - before
        elif not mentions(_VALUES, f"{title} {cell}"):
            text.add(cell, is_remark=not mentions(r"输入|input|配置|config|规格|dims|sizes", title))

    def _take_column(
        self, text: CaseText, key: str, cell: str, is_declared: bool, is_shape: bool
    ) -> None:
        factors, sizes = re.split(r" ?[*×] ?", key), re.split(r" ?[*×x,] ?", cell.strip("[]()"))
        if len(factors) == len(sizes) > 1 and all(map(str.isdecimal, sizes)) and ",0" not in cell:
            text.named |= dict(zip(factors, sizes, strict=True))
        elif not is_declared and "=" in cell:
            text.add(cell, is_remark=True)
        elif re.search(r"^\W*[\[(]|\d\]|^\d+( ?[x×] ?\d+)+$", cell) or is_shape:
            alone = CaseText(text.location, self.names)
            alone.add(cell, has_shapes=is_declared or is_shape)
            shapes = [*alone.bare, *(x for x in alone.named.values() if isinstance(x, tuple))]
            is_size = is_declared and re.fullmatch(r"[A-Z]\w*", key) and cell[0].isdecimal()
            text.assign(key, shapes[0] if len(shapes) == 1 and not is_size else cell)
            text.dtypes += [(key if is_declared else "", dtype) for _, dtype in alone.dtypes]
        else:
            text.assign(key, notation.without_thousands(cell))
        text.remarks |= set() if is_declared or is_shape else {key}


def _axis_order(title: str) -> tuple[str, ...]:
    """Of a column `(M, K, N)`."""
    match = re.search(rf"(?:{NAME}\s*,\s*){{1,8}}{NAME}", title)
    return tuple(re.findall(NAME, match[0])) if match else ()


def _upright(table: Table, names: Collection[str]) -> Table:
    """A table with a row for each tensor or axis has its cases in the columns."""
    titles = [row.cells[0] for row in table.rows]
    declared = [title for title in titles if _is_declared(title, names)]
    if 2 * len(declared) <= len(titles) or len(set(titles)) < len(titles):
        return table
    if _is_declared(table.header[0], names) or table.column(r"^(用例|case|场景|scenario)") == 0:
        return table
    skipped = rf"{_NOTE}|{_DTYPE}|{_VALUES}|含义|meaning|类型|type|动态|dynamic"
    columns = [at for at, title in enumerate(table.header) if at and not mentions(skipped, title)]
    typed = [row for row in table.rows if dtypes_in(row.cell(table.column(_DTYPE)))]
    header = (*titles, *(f"{row.cells[0]} dtype" for row in typed))
    dtypes = [row.cell(table.column(_DTYPE)) for row in typed]
    rows = (
        Row((*(row.cells[at] for row in table.rows), *dtypes), table.rows[0].location)
        for at in columns
    )
    return Table(header, tuple(rows), table.trail)


def _may_be_case(line: Line) -> bool:
    topic = topic_of(line.trail)
    is_placed = topic == "cases" or (topic != "aside" and mentions(_CASE_LABEL, line.text.strip()))
    return is_placed and bool(re.search(r"\d", line.text)) and not mentions(_REFUSED, line.text)


def _in_lines(lines: list[Line], trail: Trail, names: Collection[str]) -> Iterator[ListedCase]:
    """Lines that each give one other name, as `x: [4, 128]` and `w: [128]` do, are one case."""
    titles = " ".join(trail)
    is_promised = mentions(_PROMISE, titles) and not mentions(r"example|示例", titles)
    gathered: CaseText | None = None
    for line in lines:
        is_promise = is_promised or mentions(rf"{_CASE_LABEL}|\bp0\b", line.text.strip())
        is_promise &= not mentions(_VALUES, line.text)
        for body in _bodies(line.text.strip("-# "), names):
            text = CaseText(line.location, names)
            is_firm = is_promise and _is_only_a_case(body, names, line.kind)
            if not is_firm and (line.kind != "bullet" or mentions(_VALUES, line.text)):
                continue
            try:
                text.add(body, has_shapes=is_firm, is_remark=not is_firm)
                cases = list(text.cases(is_required=is_firm, is_sentence=True)) if text else []
            except DesignError:
                if is_firm:
                    raise
                continue
            is_part = is_firm and body == line.text.strip("-# ") and not text.bare
            is_part &= len(text.named) == len(cases) == 1
            if gathered and is_firm and is_part and not text.named.keys() & gathered.named.keys():
                gathered.add(body, has_shapes=True)
                continue
            yield from gathered.cases() if gathered else []
            gathered = text if is_part else None
            yield from [] if is_part else cases
    yield from gathered.cases() if gathered else []


def _bodies(text: str, names: Collection[str]) -> list[str]:
    """Without a label such as `small:`. A name that comes again begins another case."""
    text = re.sub(r"(?i)^batch(?:es| sizes?)\s*(?=:)", "batch", text)
    label = re.match(r"([^:=\[]{1,80}):\s*(?=\S)", text)
    if label and not _is_declared(label[1].strip(), names):
        is_setting = re.fullmatch(NAME, label[1]) and not re.search(r"[\[=(]|\d[x×]\d", text)
        is_output = mentions(_OUTPUT, label[1])
        text = "" if is_output else text if is_setting else text[label.end() :]
    parts = notation.split_outside_brackets(text, ";")
    starts = {match[0] for part in parts if (match := re.match(rf"{NAME}|[\[(]", part))}
    return parts if len(starts) == 1 and len(parts) > 1 and parts[0][0] not in "[(" else [text]


def _is_only_a_case(text: str, names: Collection[str], kind: str) -> bool:
    """Rather than a sentence that has a number or brackets in it."""
    text = re.sub(r"(?i)must pass|必须通过", "", text)
    rest = re.sub(r"\[[^\[\]]*\]|\([^()]*\)|[=:]\s*[^\s,;]+|\d+( ?[x×] ?\d+)+", " ", text)
    words = [
        word
        for word in re.findall(r"[A-Za-z_]\w*|[^\x00-\x7f]{1,2}", rest, re.ASCII)
        if word not in names and not dtypes_in(word)
    ]
    keys = re.findall(rf"({NAME})\s*(?:[=:]\s*)?(?=[\[(]|(?<=[=:\s])\d)", text)
    has_name = any(key in names or near_miss(key, names) for key in keys)
    has_shape = re.search(r"\[\s*[1-9]|\(\s*[1-9]\d*\s*,\s*\d|\d ?[x×] ?\d", text)
    if kind == "code" and re.search(r"\w\(|\w\[|assert|\bfor\b|^\w+ = ", text):
        return False
    if not has_shape and re.fullmatch(rf"{NAME}\s*[=:]\s*([-\w.]+|[\d\s,/]+)", text):
        return True
    return bool(has_name or has_shape) and len(words) <= (8 if has_name else 2)
