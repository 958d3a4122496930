"""Counts the calls and buffers in Ascend C: each place in the text once, however often it runs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from pydantic import BaseModel

from pypto.captures.constants import Constants

_CALLS = {
    "compute": """
        Abs Add AddRelu Adds And Axpy BlockReduceMax BlockReduceMin BlockReduceSum Brcb Broadcast
        Cast Compare CompareScalar Compares Cos CreateVecIndex CumSum Div Divs Duplicate Erf Exp
        FusedMulAdd FusedMulAddRelu Gather GatherMask Gatherb Gelu Iterate IterateAll LayerNorm
        LeakyRelu Ln Log Max Maxs Min Mins Mmad MrgSort Mul MulAddDst Muls Not Or PairReduceSum
        Power Reciprocal ReduceDataBlock ReduceMax ReduceMin ReduceRepeat ReduceSum Relu
        RepeatReduceSum RmsNorm Rsqrt Scatter Select ShiftLeft ShiftRight Sigmoid Silu Sin SoftMax
        Sort Sort32 Sqrt Sub SubRelu Subs Tanh TopK TransDataTo5HD Transpose WholeReduceMax
        WholeReduceMin WholeReduceSum Xor
    """,
    "transfer": """
        Copy CopyIn CopyOut DataCopy DataCopyPad Fill Fixpipe GetValue InitConstValue LoadData
        LoadDataWithTranspose SetValue
    """,
    "synchronisation": """
        CrossCoreSetFlag CrossCoreWaitFlag DataCacheCleanAndInvalid DataSyncBarrier DeQue EnQue
        IBSet IBWait PipeBarrier SetFlag SyncAll WaitFlag pipe_barrier set_flag wait_flag
    """,
}
_KIND_OF = {name: kind for kind, names in _CALLS.items() for name in names.split()}
_MEMORIES = {
    **dict.fromkeys(("VECIN", "VECOUT", "VECCALC", "LCM"), "UB"),
    **dict.fromkeys(("A1", "B1", "C1", "TSCM"), "L1"),
    **{"A2": "L0A", "B2": "L0B", "CO1": "L0C", "C2": "BT", "BIAS": "BT"},
}

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_TEMPLATE = r"(?:<((?:[^<>;(){}]|<[^<>;(){}]*>)*)>)"
_CALL = re.compile(rf"(?:\b(\w+)\s+)?\b(\w+)\s*{_TEMPLATE}?\s*\(")
_BEFORE_A_CALL = (None, "return", "else", "do", "template", "ASCEND_IS_AIC", "ASCEND_IS_AIV")
_NAMED = r"(?:\b(\w+)\s*=\s*(?:\w+::)*)?"
_PLACED = re.compile(
    rf"{_NAMED}\bLocalTensor\s*{_TEMPLATE}\s*(\w+)?\s*[({{](?=\s*[\w:]*Position::)"
)
_POOLED = re.compile(r"\bInitBuffer\s*\(")
_ALLOCATED = re.compile(rf"{_NAMED}\b(\w+)\s*\.\s*(?:template\s+)?Alloc\s*{_TEMPLATE}\s*\(")


class BufferUse(BaseModel):
    name: str
    memory: str
    size: str
    """In bytes, as the source has it."""
    bytes: int | None
    """None if the text alone does not tell."""
    end: int | None = None
    """Of its last copy, if the source gives its address."""
    is_placed: bool = False


class Stats(BaseModel):
    calls: dict[str, dict[str, int]]
    """By kind, then by name."""
    totals: dict[str, int]
    buffers: list[BufferUse]
    memory_bytes: dict[str, int]
    """How far each memory is filled. Buffers may share bytes, so this need not be their sum."""
    unknown_in: list[str]
    """The memories that hold more than `memory_bytes` tells."""


def count(source: str) -> Stats:
    code = _NOT_CODE.sub(" ", source)
    directives_blanked = re.sub(r"^[ \t]*#[ \t]*(?!define)\w.*", ";", code, flags=re.MULTILINE)
    names = Counter(x[2] for x in _CALL.finditer(directives_blanked) if x[1] in _BEFORE_A_CALL)
    calls = {
        kind: {name: n for name, n in sorted(names.items()) if _KIND_OF.get(name) == kind}
        for kind in _CALLS
    }
    constants = Constants(code)
    buffers = [x for find in (_placed, _pooled, _allocated) for x in find(code, constants)]
    memory_bytes = {}
    for memory in sorted({buffer.memory for buffer in buffers}):
        own = [buffer for buffer in buffers if buffer.memory == memory]
        stacked = sum(x.bytes or 0 for x in own if not x.is_placed)
        memory_bytes[memory] = max(stacked, *(x.end or x.bytes or 0 for x in own))
    return Stats(
        calls=calls,
        totals={kind: sum(found.values()) for kind, found in calls.items()},
        buffers=buffers,
        memory_bytes=memory_bytes,
        unknown_in=sorted(
            {x.memory for x in buffers if (x.end if x.is_placed else x.bytes) is None}
        ),
    )


def _arguments(code: str, start: int) -> list[str]:
    """Of the call whose opening bracket ends at `start`."""
    arguments, depth = [""], 0
    for character in code[start : code.find(";", start)]:
        depth += (character in "({[") - (character in ")}]")
        if depth < 0:
            break
        if character == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += character
    return [" ".join(argument.split()) for argument in arguments]


def _memory(position: str) -> str:
    name = position.rpartition("::")[2].strip()
    return _MEMORIES.get(name, name)


def _product(*factors: str) -> str:
    return " * ".join(x if re.fullmatch(r"[\w:]+(\(\w+\))?", x) else f"({x})" for x in factors)


def _placed(code: str, constants: Constants) -> Iterator[BufferUse]:
    """`LocalTensor<T> name(position, address, count)`."""
    for found in _PLACED.finditer(code):
        if len(arguments := _arguments(code, found.end())) == 3:
            position, address, length = arguments
            size = _product(length, f"sizeof({found[2].strip()})")
            yield BufferUse(
                name=found[3] or found[1] or "",
                memory=_memory(position),
                size=size,
                bytes=constants.value(size, found.start()),
                end=constants.value(f"({address}) + {size}", found.start(), last_slot=True),
                is_placed=True,
            )


def _declared_in(code: str, kinds: str, name: str) -> str:
    """The memory in the first template argument of the declaration of `name`."""
    found = re.search(rf"\b(?:{kinds})\s*<([^<>;,]*)[^<>;]*>[^;()<>]*\b{name}\b", code)
    return _memory(found[1].strip() or "VECCALC") if found else "unknown"


def _pooled(code: str, constants: Constants) -> Iterator[BufferUse]:
    """`pipe.InitBuffer(queue, count, bytes)`, and the same without a count."""
    for found in _POOLED.finditer(code):
        target, *factors = _arguments(code, found.end())
        if factors and (names := re.findall(r"\w+", target.partition("[")[0])):
            each = constants.value(factors[-1], found.start())
            copies = constants.value(factors[0], found.start()) if len(factors) > 1 else 1
            yield BufferUse(
                name=names[-1],
                memory=_declared_in(code, "TQue|TBuf|TQueBind", names[-1]),
                size=_product(*factors),
                bytes=None if each is None or copies is None else copies * -(-each // 32) * 32,
            )


def _allocated(code: str, constants: Constants) -> Iterator[BufferUse]:
    """`allocator.Alloc<T>(count)` and `allocator.Alloc<T, count>()`."""
    for found in _ALLOCATED.finditer(code):
        parts = [x.strip() for x in (*found[3].split(","), *_arguments(code, found.end()))]
        parts = [part for part in parts if part]
        if len(parts) >= 2:
            size = _product(parts[-1], f"sizeof({parts[-2]})")
            yield BufferUse(
                name=found[1] or "",
                memory=_declared_in(code, "LocalMemAllocator", found[2]),
                size=size,
                bytes=constants.value(size, found.start()),
            )
