"""`pypto new`."""

import shlex
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from pypto_cli.common import JsonOption, emit_json


def new(
    source: Annotated[
        Path,
        typer.Argument(
            help="A golden's .py file, or a cann-bench task folder. With --backward, also a "
            "design. With --kernel, the folder that `pypto profile` wrote for a model."
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(help="The folder to write.", show_default="designs/<op>")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            metavar="NAME=DTYPE[SHAPE]",
            help="An input tensor, such as 'x=float16[4,256]'. A name in the shape is a dynamic "
            "axis, and 'float16/bfloat16' allows both. Without any, the golden's _make_inputs "
            "gives them.",
        ),
    ] = None,
    sizes: Annotated[
        list[str] | None,
        typer.Option(
            "--size",
            metavar="AXIS=N,...",
            help="Sizes of the dynamic axes in one case that must pass, such as B=4,N=180.",
        ),
    ] = None,
    scalars: Annotated[
        list[str] | None,
        typer.Option("--param", metavar="NAME=VALUE", help="A scalar argument, such as eps=1e-5."),
    ] = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option("--range", metavar="NAME=LOW,HIGH", help="The values that an input takes."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="The operator's name.")] = None,
    case: Annotated[int | None, typer.Option(help="Which case of a task folder.")] = None,
    kernel: Annotated[
        str | None, typer.Option(metavar="RANK|NAME", help="Which kernel of a profiled model.")
    ] = None,
    backward: Annotated[
        bool, typer.Option("--backward", help="Write the design of the gradients, <op>_backward.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Write SPEC.md, DESIGN.md and module_interfaces.yaml for a golden. This runs the golden."""
    from orchestrator.base import worker
    from orchestrator.workflow.scaffold.profiled import from_profile
    from orchestrator.workflow.scaffold.request import bad_argument, from_flags
    from orchestrator.workflow.scaffold.saving import save
    from orchestrator.workflow.scaffold.task import from_task

    trial, has_flags = (
        "orchestrator.workflow.scaffold.trial",
        inputs or sizes or scalars or ranges or name,
    )
    if kernel is not None:
        if inputs or sizes or scalars or ranges or case is not None:
            raise bad_argument(
                "a profile gives the inputs; edit the SPEC afterwards to change them"
            )
        with tempfile.TemporaryDirectory() as scratch:
            request = replace(
                from_profile(source, kernel, name, Path(scratch)), is_backward=backward
            )
            draft = worker.call(f"{trial}:buildable_draft", request=request)
    elif backward and (source / "SPEC.md").is_file():
        if has_flags or case is not None:
            raise bad_argument("a design gives its own inputs; to choose others, name its golden")
        draft = worker.call(f"{trial}:backward_of_design", design=source)
        out = out or source.resolve().parent / draft.name
    else:
        if source.is_dir():
            if has_flags:
                raise bad_argument(
                    "a task folder gives its own inputs; choose among them with --case"
                )
            request = from_task(source, case)
        elif case is not None:
            raise bad_argument(f"--case is for a cann-bench task folder, and {source} is none")
        else:
            request = from_flags(
                source, name, inputs or [], sizes or [], scalars or [], ranges or []
            )
        draft = worker.call(
            f"{trial}:buildable_draft", request=replace(request, is_backward=backward)
        )
    folder = out or Path("designs", draft.name)
    save(draft.files, folder)
    if as_json:
        report = {"op": draft.name, "folder": str(folder), "files": list(draft.files)}
        emit_json(report | {"modules": draft.modules, "notes": draft.notes})
        return
    for note in draft.notes:
        typer.echo(f"note: {note}")
    typer.echo(f"Wrote {', '.join(draft.files)} in {folder}")
    typer.echo(f"Modules: {', '.join(draft.modules)}")
    typer.echo(f"Next: pypto build {shlex.quote(str(folder))}")
