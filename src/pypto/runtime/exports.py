"""An estimate as files: msprof's main CSV tables, and a trace that Perfetto opens."""

from __future__ import annotations

import csv
import json
import os
from pathlib import Path
from typing import Any

from pypto.runtime.estimate import PIPES, CoreUse, Launch

Row = dict[str, Any]
_FORMAT = 1
_ABSENT = "NA"
_LANES = {
    "S": "SCALAR",
    "V": "VECTOR",
    "M": "CUBE",
    "MTE1": "MTE1",
    "MTE2": "MTE2",
    "MTE3": "MTE3",
    "FIX": "FIXPIPE",
}
_PIPE_COLUMNS = {
    "aic": {
        "M": "cube",
        "S": "scalar",
        "MTE1": "mte1",
        "MTE2": "mte2",
        "MTE3": "mte3",
        "FIX": "fixpipe",
    },
    "aiv": {"V": "vec", "S": "scalar", "MTE2": "mte2", "MTE3": "mte3"},
}


def write_profile(launch: Launch, folder: Path) -> list[Path]:
    """Writes the files, all of them estimates, and returns their paths."""
    tables = {
        "OpBasicInfo.csv": [_basic_info(launch)],
        "PipeUtilization.csv": [_pipes(launch, core) for core in launch.cores],
        "ArithmeticUtilization.csv": [_arithmetic(launch, core) for core in launch.cores],
        "Memory.csv": [_memory(launch, core) for core in launch.cores],
        "code_exe.csv": _lines(launch),
    }
    documents = {
        "estimate.json": {"format": _FORMAT, **launch.summary()},
        "trace.json": trace(launch),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]) if rows else [])
            writer.writeheader()
            writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document), "utf-8")
    return [folder / name for name in (*tables, *documents)]


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6f}"
    # A spreadsheet would take such text for a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value


def _basic_info(launch: Launch) -> Row:
    cubes = sum(core.is_cube for core in launch.cores)
    vectors = len(launch.cores) - cubes
    return {
        "Op Name": launch.name,
        "Op Type": "mix" if cubes and vectors else "cube" if cubes else "vector",
        "Task Duration(us)": launch.estimated_us,
        "Block Dim": launch.blocks,
        "Mix Block Dim": vectors if cubes and vectors else _ABSENT,
        "Device ID": f"estimate for {launch.chip.name}",
        "PID": os.getpid(),
        "Current Freq": launch.chip.clock_mhz,
        "Rated Freq": launch.chip.clock_mhz,
    }


def _row(launch: Launch, core: CoreUse, aic: Row, aiv: Row) -> Row:
    """The columns of both kinds of core, filled in for this core's kind."""
    row: Row = {
        "block_id": core.block,
        "sub_block_id": f"{'cube' if core.is_cube else 'vector'}{core.sub_block}",
    }
    times = [
        {f"{kind}_time(us)": launch.microseconds(core.cycles), f"{kind}_total_cycles": core.cycles}
        for kind in ("aic", "aiv")
    ]
    for columns, is_cube in zip((*times, aic, aiv), (True, False) * 2, strict=True):
        row |= columns if is_cube == core.is_cube else dict.fromkeys(columns, _ABSENT)
    return row


def _ratio(core: CoreUse, pipe: str) -> float:
    return core.pipes[pipe].busy_cycles / max(core.cycles, 1)


def _pipes(launch: Launch, core: CoreUse) -> Row:
    sides: list[Row] = [{}, {}]
    for side, (kind, pipes) in zip(sides, _PIPE_COLUMNS.items(), strict=True):
        for pipe, name in pipes.items():
            side[f"{kind}_{name}_time(us)"] = launch.microseconds(core.pipes[pipe].busy_cycles)
            side[f"{kind}_{name}_ratio"] = _ratio(core, pipe)
    return _row(launch, core, *sides)


def _arithmetic(launch: Launch, core: CoreUse) -> Row:
    cube = {
        "aic_cube_ratio": _ratio(core, "M"),
        "aic_cube_fops": 2 * core.pipes["M"].elements,
        "aic_cube_total_instr_number": core.pipes["M"].instructions,
    }
    vector = {"aiv_vec_ratio": _ratio(core, "V"), "aiv_vec_fops": core.pipes["V"].elements}
    return _row(launch, core, cube, vector)


def _memory(launch: Launch, core: CoreUse) -> Row:
    def bandwidth(size: int) -> float:
        return size / launch.microseconds(max(core.cycles, 1)) / 1000

    def shared(kind: str) -> Row:
        return {
            f"{kind}_main_mem_read_bw(GB/s)": bandwidth(
                sum(u.bytes_read for u in core.pipes.values())
            ),
            f"{kind}_main_mem_write_bw(GB/s)": bandwidth(
                sum(u.bytes_written for u in core.pipes.values())
            ),
            f"{kind}_mte2_instructions": core.pipes["MTE2"].instructions,
            f"{kind}_mte3_instructions": core.pipes["MTE3"].instructions,
        }

    loaded, stored = core.pipes["MTE2"].bytes_read, core.pipes["MTE3"].bytes_written
    cube = {
        "GM_to_L1_datas(KB)": loaded / 1024,
        "L0C_to_GM_datas(KB)": core.pipes["FIX"].bytes_written / 1024,
    }
    vector = {
        "aiv_gm_to_ub_bw(GB/s)": bandwidth(loaded),
        "aiv_ub_to_gm_bw(GB/s)": bandwidth(stored),
        "GM_to_UB_datas(KB)": loaded / 1024,
        "UB_to_GM_datas(KB)": stored / 1024,
    }
    return _row(launch, core, shared("aic") | cube, shared("aiv") | vector)


def _lines(launch: Launch) -> list[Row]:
    return [
        {
            "code": f"{use.file}:{use.line}",
            "instr": use.instruction,
            "pipe": _LANES[use.pipe],
            "call_count": use.calls,
            "cycles": use.cycles,
            "running_time(us)": launch.microseconds(use.cycles),
            "python": use.origin or "",
        }
        for use in sorted(launch.lines, key=lambda use: (-use.cycles, use.line, use.instruction))
    ]


def trace(launch: Launch) -> dict[str, Any]:
    """Chrome's trace format: a process for each core, and a thread for each of its pipes."""
    processes = {core.name: number for number, core in enumerate(launch.cores, 1)}
    events: list[Row] = []
    for core in launch.cores:
        name = f"core{core.block}.{'cubecore' if core.is_cube else 'veccore'}{core.sub_block}"
        process = {"ph": "M", "pid": processes[core.name]}
        events.append(process | {"name": "process_name", "args": {"name": name}})
        events += [
            process | {"tid": thread, "name": "thread_name", "args": {"name": _LANES[pipe]}}
            for thread, pipe in enumerate(PIPES, 1)
            if core.pipes[pipe].instructions
        ]
    for core, use, start, end in launch.spans():
        # Whole nanoseconds, so that neighbours never seem to overlap.
        begin, finish = (round(1000 * launch.microseconds(cycle)) for cycle in (start, end))
        events.append(
            {
                "ph": "X",
                "name": use.instruction,
                "pid": processes[core.name],
                "tid": PIPES.index(use.pipe) + 1,
                "ts": begin / 1000,
                "dur": (finish - begin) / 1000,
                "args": {"code": f"{use.file}:{use.line}", "detail": use.origin or use.text},
            }
        )
    total = sum(use.calls for use in launch.lines)
    shown = sum(event["ph"] == "X" for event in events)
    note = f"An estimate for {launch.chip.name}, with the first {shown} of {total} instructions."
    return {
        "displayTimeUnit": "ns",
        "profilingType": "op",
        "otherData": {"format": _FORMAT, "note": note},
        "traceEvents": events,
    }
