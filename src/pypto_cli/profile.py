"""`pypto profile`."""

from __future__ import annotations

import ast
import os
import re
import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING, Annotated, Any

import typer

import pypto.runtime
from pypto.chips import find_chip
from pypto.error import FeError, PyptoGeneralError
from pypto_cli import common
from pypto_cli.common import JsonOption, OutOption, PlatformOption, SizesOption
from pypto_cli.ranking import print_ranking

if TYPE_CHECKING:
    from orchestrator.design.documents.design_set import DesignSet
    from pypto.runtime.estimate import Launch
    from pypto.torch_backend.launching import ModelLaunch

_SHOWN = 5


def profile(
    target: Annotated[
        Path, typer.Argument(help="A design folder, a Python script, or a file of Ascend C.")
    ],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            help="For a script, its own, after `--`. For Ascend C, one for each parameter: a "
            "number, FILE.npy, zeros such as 'float16[8,256]', or 'workspace[BYTES]'."
        ),
    ] = None,
    sizes: SizesOption = None,
    blocks: Annotated[int, typer.Option(help="Ascend C: how many blocks to launch.")] = 1,
    entry: Annotated[str | None, typer.Option(help="Ascend C: the kernel's name.")] = None,
    auto_sync: Annotated[
        bool, typer.Option("--auto-sync", help="Ascend C: assume what the vendor's compiler adds.")
    ] = False,
    no_arithmetic: Annotated[
        bool, typer.Option("--no-arithmetic", help="Move no data: quick, but outputs stay unset.")
    ] = False,
    warm_l2: Annotated[
        bool, typer.Option("--warm-l2", help="Start with the arguments in L2.")
    ] = False,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write msprof's tables and trace.json for each launch."),
    ] = None,
    out: OutOption = None,
    platform: PlatformOption = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate device time on the CPU model, and say what limits it."""
    from pypto.runtime.exports import write_profile
    from pypto.torch_backend.launching import recording_calls

    os.environ["PYPTO_PLATFORM"] = find_chip(platform).name
    if not target.exists():
        raise FeError(f"{target} does not exist; name a design folder, a script or Ascend C")
    if arguments if target.is_dir() else sizes:
        raise FeError("a design takes --size and no arguments; a file takes arguments only")
    options: dict[str, Any] = {"arithmetic": not no_arithmetic, "warm_l2": warm_l2}
    calls: list[ModelLaunch] = []
    if target.is_dir():
        launches = _design(target, out, common.extents(sizes), options, as_json)
    else:
        # What the program prints must not mix with the JSON.
        output = sys.stderr if as_json else sys.stdout
        traced: dict[str, Any] = {} if save else {"trace_limit": 0}
        with (
            pypto.runtime.profile(**options, **traced) as found,
            recording_calls() as calls,
            redirect_stdout(output),
        ):
            if target.suffix == ".py":
                _run_script(target, arguments or [])
            else:
                kernel = pypto.runtime.load_source(target, entry, auto_sync=auto_sync)
                kernel[blocks](*map(_argument, arguments or []))
        launches = found.launches
    if not launches:
        raise FeError(f"{target} launched no kernel on the CPU model")

    for number, launch in enumerate(launches if save else ()):
        assert save
        write_profile(launch, save / f"{number}_{re.sub(r'[^A-Za-z0-9_]+', '_', launch.name)[:80]}")
    report = {"format": 1, "launches": [launch.summary() for launch in launches]}
    if calls:
        from orchestrator.workflow.model_profile import rank_kernels, save_profile

        ranking, folder = rank_kernels(target, launches, calls), out or Path("build", target.stem)
        save_profile(ranking, launches, folder)
        report |= {"out": str(folder), "kernels": ranking.model_dump()["kernels"]}
    if as_json:
        common.emit_json(report)
        return
    common.say((f"Estimates for {launches[0].chip.name}; nothing ran on a device.", "dim"))
    if calls:
        print_ranking(ranking, folder)
    else:
        _print(launches)
    if save:
        common.say(f"\nTables and trace.json (for ui.perfetto.dev) are under {save}")


def _print(launches: list[Launch]) -> None:
    from rich.filesize import decimal

    rows = [
        (
            f"{number} {launch.name}",
            str(launch.blocks),
            f"{launch.estimated_us:,.1f}",
            f"{launch.limit_us:,.1f}",
            *map(decimal, (launch.gm_bytes_read, launch.gm_bytes_written, launch.workspace_bytes)),
        )
        for number, launch in enumerate(launches)
    ]
    header = ("launch", "blocks", "estimate µs", "limit µs", "read", "written", "workspace")
    common.print_table([header, *rows])
    longest = sorted(enumerate(launches), key=lambda pair: -pair[1].estimated_us)[:_SHOWN]
    for number, launch in longest:
        shares = (f"{name} {share:.0%}" for name, share in launch.utilisation.items())
        common.say("\n", (f"{number} {launch.name}", "bold"), f": {launch.bottleneck}")
        common.say(f"  busy: {', '.join(shares)}")
        for note in launch.notes:
            common.say(("  note: ", "yellow"), note)


def _run_script(script: Path, arguments: list[str]) -> None:
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.absolute().parent))
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise FeError(f"{script} exited with {stop.code!r}") from None
    except PyptoGeneralError:
        raise
    except Exception as error:
        import traceback

        from pypto.source import Location

        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(script)]
        location = Location(str(script), lines[-1]) if lines and lines[-1] else None
        raise FeError(f"the script raised {type(error).__name__}: {error}", location) from None


def _argument(text: str) -> Any:
    import ml_dtypes  # noqa: F401  (gives NumPy the name bfloat16)
    import numpy as np

    try:
        if text.endswith(".npy"):
            return np.load(text)
        if not (tensor := re.fullmatch(r"(\w+)\[([\d, ]+)\]", text)):
            return ast.literal_eval(text)
        shape = [int(extent) for extent in tensor[2].split(",")]
        if tensor[1] == "workspace":
            return pypto.runtime.Workspace(*shape)
        return np.zeros(shape, tensor[1])
    except (ValueError, TypeError, SyntaxError, EOFError, MemoryError, TokenError):
        raise FeError(
            f"cannot make an argument of {text!r}; write a number, FILE.npy, "
            "'float16[8,256]' or 'workspace[4096]'"
        ) from None


def _design(
    design: Path, out: Path | None, sizes: dict[str, int], options: dict[str, bool], as_json: bool
) -> list[Launch]:
    from orchestrator.base import worker
    from orchestrator.design.documents.design_set import read_design_set
    from orchestrator.workflow.build import build
    from pypto_cli.summary import print_report

    with common.activity(str(design)) as on_event:
        report = build(design, out, platform=os.environ["PYPTO_PLATFORM"], on_event=on_event)
        if report.status != "failed":
            launches: list[Launch] = worker.call(
                "pypto_cli.profile:profile_operator",
                on_event,
                documents=read_design_set(design),
                out=Path(report.out),
                sizes=sizes,
                options=options,
            )
            return launches
    (common.emit_json if as_json else print_report)(report)
    raise typer.Exit(common.GATE_FAILED)


def profile_operator(
    documents: DesignSet, out: Path, sizes: dict[str, int], options: dict[str, Any]
) -> list[Launch]:
    """One call of the built operator, at its largest performance shape as changed by `sizes`."""
    from orchestrator.building.gates.cases import CasePlanner
    from orchestrator.building.gates.gate import load_implementation
    from orchestrator.building.output.names import PhaseFiles
    from orchestrator.design.cases.inputs import Inputs
    from orchestrator.design.cases.reference import call_wrapper
    from orchestrator.design.understanding.sizes import performance_extents
    from orchestrator.design.understanding.understand import understand

    operator = understand(documents)
    interface = operator.interface
    extents = performance_extents(interface, sizes)[0]
    case = CasePlanner(operator, operator.variants[0], True).case("", extents)
    module = load_implementation(out / PhaseFiles(operator.name, False).implementation)
    wrapper = getattr(module, f"{operator.name}_wrapper")
    arguments = Inputs(interface.made).arguments(case)
    with pypto.runtime.profile(**options) as found:
        try:
            call_wrapper(wrapper, operator.parameters(None), arguments, operator.golden.library)
        except ValueError as error:
            raise FeError(f"the operator refuses these sizes: {error}") from None
    return found.launches
