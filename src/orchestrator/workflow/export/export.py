"""Writes an export, builds it, and checks it against the operator that was verified."""

from __future__ import annotations

import os
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from orchestrator.base import worker
from orchestrator.base.digests import file_digest
from orchestrator.building.gates.cases import CasePlanner
from orchestrator.building.gates.trials import Trial, plan_trial
from orchestrator.building.output.names import PhaseFiles
from orchestrator.design.cases.inputs import Case, Inputs
from orchestrator.design.documents.design_set import DesignSet
from orchestrator.design.understanding.understand import understand
from orchestrator.workflow.export import folder
from orchestrator.workflow.export.contract import ContractReader
from orchestrator.workflow.export.describe import describe
from orchestrator.workflow.export.recording import CallRecorder, WrapperCall
from orchestrator.workflow.export.sources import Backend, render_sources
from pypto.chips import find_chip
from pypto.error import FeError, KernelIndexError, KernelValueError, MachineError, PyptoNote
from pypto.exported import get_kernel_from_binary
from pypto.exported.library import TilingLibrary
from pypto.exported.manifest import Manifest, require_carried
from pypto.graph.dtypes import DataType
from pypto.runtime import KernelFault, Workspace, toolchain
from pypto.runtime.device import bisheng

_KERNEL, _TILING = "kernel.o", "liboptiling.so"


def export_operator(
    documents: DesignSet, built: Path, platform: str, backend: Backend, out: Path, force: bool
) -> folder.ExportRecord:
    """Runs the design's code: call it in a worker process."""
    os.environ.update(PYPTO_PLATFORM=platform, PYPTO_RUN_MODE="sim")
    warnings.simplefilter("ignore", PyptoNote)
    operator = understand(documents)
    # Repeating a narrow input is the wrapper's work. The export's host refuses such a shape.
    operator.interface.narrow_shapes.clear()
    recorder = CallRecorder(operator, built / PhaseFiles(operator.name, False).implementation)
    inputs, samples, calls = Inputs(operator.interface.made), [], []
    worker.announce("running the operator")
    for variant in operator.variants:
        trial = plan_trial(CasePlanner(operator, variant, is_consolidated=False), {})
        cases = _telling_cases(trial)
        own = [recorder.call(inputs.arguments(case), trial.patience(case)) for case in cases]
        samples.append((own[0], cases[0].extents))
        calls += own
    contract = ContractReader(recorder, platform, samples).read()
    manifest = describe(contract)
    sources = render_sources(contract, manifest, backend, calls[0])

    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch)
        for name, text in sources.items():
            (staged / name).parent.mkdir(exist_ok=True)
            (staged / name).write_bytes(text.encode())
        worker.announce("compiling the export")
        host = f"op_host/{manifest.name}"
        options = ["-std=c++17", "-shared", "-fPIC", "-ffp-contract=off"]
        _compile([*options, f"{host}_tiling.cpp", "-o", _TILING], staged)
        _compile(["-c", f"{host}_model.cpp", "-o", _KERNEL], staged)
        worker.announce("checking the export")
        _check(staged, manifest, calls, recorder)
        if backend == "npu":
            options = bisheng.code_options(find_chip(platform).arch)
            bisheng.run_bisheng(
                [*options, "-c", f"{host}_launch.asc", "-o", _KERNEL], _KERNEL, staged
            )
        record = folder.ExportRecord(
            format=manifest.format,
            operator=operator.name,
            op_type=manifest.op_type,
            platform=platform,
            backend=backend,
            tiling_keys=[launch.label for launch in contract.launches],
            cases_checked=len(calls),
            files={
                name: file_digest(staged / name) for name in sorted([*sources, _KERNEL, _TILING])
            },
        )
        folder.install(staged, record, out, force)
    return record


def _telling_cases(trial: Trial) -> list[Case]:
    """A listed case, then a few with other sizes or scalars: values are nothing to the host."""
    chosen: dict[str, Case] = {}
    for case in (trial.listed()[0], *(case for case in trial.cases if not case.is_listed)):
        numbers = [x for x in case.arguments.values() if isinstance(x, int | float)]
        if not case.name.startswith("large, "):
            chosen.setdefault(repr((case.extents, numbers)), case)
    return sorted(chosen.values(), key=lambda case: 0 in case.extents.values())


def _compile(arguments: Sequence[str], staged: Path) -> None:
    command = [*toolchain.compiler(), *arguments]
    result = subprocess.run(command, cwd=staged, capture_output=True, errors="replace", check=False)
    if result.returncode:
        raise MachineError(f"{command[0]} cannot build {arguments[-1]}:\n{result.stderr}")


def _check(
    staged: Path, manifest: Manifest, calls: Sequence[WrapperCall], recorder: CallRecorder
) -> None:
    """The model is deterministic, so the export must give the wrapper's results bit for bit."""
    library = TilingLibrary(require_carried(staged / _TILING, "tiling"))
    kernel = get_kernel_from_binary(staged / _KERNEL)
    for call in calls:
        given, types = call.arguments, call.input_types(manifest)
        attributes = {x.name: given[x.name] for x in manifest.attributes if x.name in given}
        case = ", ".join(f"{x.dtype}{list(x.shape)}" for x in types if x)
        try:
            plan = library.plan(types, attributes)
            outputs = [np.zeros(x.shape, DataType(x.dtype).numpy) for x in plan.outputs]
            updated = {x: given[x].copy() for x in recorder.updated if given.get(x) is not None}
            tensors = [*((given | updated).get(x.name) for x in manifest.inputs), *outputs]
            data = np.frombuffer(plan.data, np.uint8)
            kernel[plan.blocks](*tensors, Workspace(plan.workspace_bytes), data, timeout=-1)
        except (FeError, KernelFault, KernelIndexError, KernelValueError) as error:
            raise recorder.refusal(f"on {case} the export fails ({error.cause})") from None
        names = [*(tensor.name for tensor in manifest.outputs), *updated]
        results = [*outputs, *updated.values()]
        for name, ours, theirs in zip(names, results, call.results, strict=True):
            if (ours.shape, ours.tobytes()) != (theirs.shape, theirs.tobytes()):
                raise recorder.refusal(f"on {case} its kernel alone gives another {name}")
