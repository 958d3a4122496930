"""What the commands share: options, output, and turning errors into exit statuses."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.cells import cell_len

from pypto.error import InternalError, MachineError, PyptoGeneralError, VerifyError
from pypto_cli.printing import say as say
from pypto_cli.progress import activity as activity
from pypto_cli.progress import never_silent

GATE_FAILED, BAD_INPUT, MISSING_ON_MACHINE = 1, 2, 3
_MOST_DIGITS = 100

JsonOption = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]
PlatformOption = Annotated[
    str | None,
    typer.Option("--platform", help="The chip. Default: PYPTO_PLATFORM, else Ascend910B2."),
]
OutOption = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="The output folder. Default: build/<op>."),
]
SizesOption = Annotated[
    list[str] | None,
    typer.Option("--size", metavar="AXIS=N", help="A design's dynamic axis. Default: listed."),
]
DesignArgument = Annotated[
    Path, typer.Argument(help="A folder with SPEC.md, DESIGN.md and a golden.")
]
BuildArgument = Annotated[
    Path | None,
    typer.Argument(help="A design or its output folder. Default: the only one under build/."),
]


def extents(sizes: list[str] | None) -> dict[str, int]:
    pairs = [pair.strip().partition("=") for text in sizes or [] for pair in text.split(",")]
    if not all(value.isdecimal() and len(value) <= _MOST_DIGITS for _, _, value in pairs):
        raise typer.BadParameter("write AXIS=N, such as N=4096", param_hint="--size")
    return {name: int(value) for name, _, value in pairs}


def emit_json(report: Any) -> None:
    """`report` is plain data or a pydantic model."""
    data = report.model_dump(mode="json") if hasattr(report, "model_dump") else report
    print(json.dumps(data, indent=2, default=str))


def print_table(rows: Sequence[Sequence[str | tuple[str, str]]]) -> None:
    """The first row is the header. Cells are never cut or wrapped, so paths can be copied."""
    cells = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
    cells = [[(" ".join(text.split()), style) for text, style in row] for row in cells]
    cells[0] = [(text, "bold") for text, _ in cells[0]]
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*cells, strict=True)]
    for row in cells:
        *padded, last = zip(row, widths, strict=True)
        say(
            *((text + " " * (w + 2 - cell_len(text)), style) for (text, style), w in padded),
            last[0],
        )


def exit_status(error: Exception) -> int:
    from pypto.runtime import KernelFault
    from pypto.runtime.device import DeviceError

    if isinstance(error, MachineError):
        return MISSING_ON_MACHINE
    is_failure = isinstance(error, KernelFault | DeviceError | VerifyError | InternalError)
    return GATE_FAILED if is_failure else BAD_INPUT


def describe_error(error: PyptoGeneralError | OSError) -> dict[str, Any]:
    if isinstance(error, OSError):
        cause = f"{error.strerror or error}; check the path, its permissions and the free space"
        code, file, line = "D02", error.filename and str(error.filename), None
    else:
        problem = getattr(error, "problem", None)
        code = problem.value if problem else getattr(error, "kind", f"{error.code:X}")
        cause, location = error.cause, error.location
        file, line = (location.file, location.line) if location else (None, None)
    details = {"code": code, "file": file, "line": line, "cause": cause}
    return {"format": 1, "status": "error", "exit_status": exit_status(error), "error": details}


def print_error(error: PyptoGeneralError | OSError) -> None:
    details = describe_error(error)["error"]
    place = "".join(f"{part}:" for part in (details["file"], details["line"]) if part)
    label = "internal error, please report it" if isinstance(error, InternalError) else "error"
    heading = (f"{label} {details['code']}:", "bold red")
    say(f"{place} " if place else "", heading, f" {details['cause']}", to_stderr=True)
    location = getattr(error, "location", None)
    for at, frame in enumerate(location.chain() if location else ()):
        if text := frame.text[:160]:
            say((f"  called from {frame}: {text}" if at else f"    {text}", "dim"), to_stderr=True)


def _refuse_link_loops(option: object) -> None:
    """`Path.resolve` would raise a RuntimeError for one, before Python 3.13."""
    if isinstance(option, Path):
        with suppress(FileNotFoundError, NotADirectoryError):
            option.stat()
    for item in option if isinstance(option, list) else ():
        _refuse_link_loops(item)


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def guarded(**options: Any) -> None:
        try:
            _refuse_link_loops([*options.values()])
            with never_silent(command.__name__):
                command(**options)
        except BrokenPipeError:
            raise
        except (PyptoGeneralError, OSError) as error:
            if any(v is True and "json" in k for k, v in options.items()):
                emit_json(describe_error(error))
            print_error(error)
            raise typer.Exit(exit_status(error)) from None

    return guarded
