"""What a part of a SPEC is about, going by the keywords of its headings."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal, TypeAlias

from orchestrator.design.documents.markdown import Table, Trail
from orchestrator.design.documents.text import mentions

Topic: TypeAlias = Literal[
    "aside", "cases", "dynamic", "precision", "dtypes", "tensors", "input", "output", "parameters"
]

_INPUT = r"输入|入参|\binputs?\b"
_OUTPUT = r"输出|返回|\boutputs?\b|\breturns?\b|\bresults?\b"
_KEYWORDS: dict[Topic, str] = {
    "aside": r"中间|边界|性能|参考|数据流|算法描述|特性|intermediate|edge|boundary|perf"
    r"|references?$|data ?flow|algorithm$|features",
    "cases": r"典型配置|用例|场景|测试|\bcases?\b|batches|\btest|typical|examples?\b|示例"
    r"|\bp0(\b|_)|must.pass|workloads|(required|benchmark|target|representative) (shapes|sizes)"
    r"|^[\d. ]*configurations$",
    "dynamic": r"动态|dynamic",
    "precision": r"精度|容差|容忍|precision|toler[ae]nce|accuracy",
    "dtypes": r"数据类型|类型支持|dtypes?\b|data types?",
    "tensors": rf"({_INPUT}).*({_OUTPUT})|\bi/o\b",
    "input": rf"{_INPUT}|权重|模型参数|nn\.parameter|state_dict|\bweights?\b",
    "output": _OUTPUT,
    "parameters": r"参数|属性|标量|param|attribute|scalar|argument",
}
_DESPITE_ASIDE: dict[Topic, str] = {
    "cases": r"(性能|\bperf\w*)\W*(测试|用例|配置|test|cases?\b|shapes?\b|config)",
    "precision": r"^(?!.*(中间|intermediate)).*(精度|容差|precision|tolerance|accuracy)",
    "input": rf"^[\d. ]*({_INPUT})\s*(features?|特性)$",
    "output": rf"^[\d. ]*({_OUTPUT})\s*(features?|特性)$",
}
_DESCRIPTIVE = (
    rf"({_INPUT}|{_OUTPUT})\s*(数据)?"
    r"(features?|characteristics|propert|distribution|statistics|特性|特征|特点|分布)"
)


def _first_match(patterns: dict[Topic, str], text: str) -> Topic | None:
    return next((topic for topic, pattern in patterns.items() if mentions(pattern, text)), None)


@lru_cache(maxsize=4096)
def topic_of_title(title: str) -> Topic | None:
    # "Inputs (the output has the same dtype)" is about inputs.
    title = title[:200]
    for text in (re.sub(r"\(.*\)", "", title).strip(), title.strip()):
        if topic := _first_match(_KEYWORDS, text):
            return (_first_match(_DESPITE_ASIDE, text) or topic) if topic == "aside" else topic
    return "tensors" if mentions(r"数据规格|接口|张量|tensors|interface|signature", title) else None


def topic_of(trail: Trail) -> Topic | None:
    """The innermost title decides, except inside a part that gives examples or asides."""
    topics = [topic for topic in map(topic_of_title, trail) if topic]
    if "cases" in topics:
        return "cases"
    return topics[-1] if topics else None


def only_describes(trail: Trail) -> bool:
    """Of "Input features", which lists the inputs only if no other section does."""
    return any(mentions(_DESCRIPTIVE, title[:200]) for title in trail[-1:])


def is_case_table(table: Table) -> bool:
    return table.column(r"^(配置|用例|场景|case|config|scenario)|优先级|priority") is not None
