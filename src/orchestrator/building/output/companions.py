"""The files that go with an implementation: its golden, its test and the README."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from orchestrator.building.gates.trials import Trial
from orchestrator.building.output.literals import literal
from orchestrator.building.output.module_golden import sources_of
from orchestrator.building.output.names import PhaseFiles
from orchestrator.building.output.rendering import render
from orchestrator.building.results import BuildReport
from orchestrator.design.cases.inputs import Bands, Draw, Made
from orchestrator.design.understanding.cutting import describe
from orchestrator.design.understanding.operator import Operator


def golden_copies(operator: Operator, out: Path) -> Iterator[tuple[str, str]]:
    """The golden and its helpers, so that the folder's tests need nothing outside it."""
    golden = operator.golden
    copies = {f"{operator.name}_golden.py": (golden.path, golden.source)}
    for helper in golden.helpers:
        names = (
            n for n, m in golden.importer.modules.items() if vars(m).get("__file__") == str(helper)
        )
        module = next(names, helper.stem).replace(".", "/")
        name = f"{module}/__init__.py" if helper.name == "__init__.py" else f"{module}.py"
        copies[name] = helper, golden.importer.sources[helper]
    for name, (original, source) in copies.items():
        if (out / name).resolve() != original.resolve():
            yield name, re.sub(r"\A((?:.*\n)?#.*coding[:=]\s*)[-\w.]+", r"\1utf-8", source)


def test_source(operator: Operator, count: int | None, trials: list[Trial], is_cut: bool) -> str:
    """`is_cut`: the phase's own golden stands alone, and is what the test compares with."""
    stem = operator.stem(count)
    own_golden = count is not None and is_cut
    cases, tolerances = {}, {}
    for trial in trials:
        label, computation = operator.label(trial.variant), trial.variant.computation
        cases[label] = [replace(case, extents={}) for case in trial.cases]
        tolerances[label] = {
            name: {"atol": tolerance.atol, "rtol": tolerance.rtol}
            for name, origin in operator.judged(trial.variant, count).items()
            if (
                tolerance := operator.tolerance(
                    trial.variant, name, origin.value_in(computation).dtype
                )
            )
        }
    kinds = {type(v) for trial in trials for case in trial.cases for v in case.arguments.values()}
    kinds |= {Draw} if Bands in kinds else set()
    bench = {
        "parameters": list(operator.parameters(count)),
        "outputs": list(operator.origins(trials[0].variant, count)),
    }
    if updated := operator.updated(None, count):
        bench["updated"] = updated
    if count is not None and not is_cut:
        bench["sources"] = sources_of(operator, count)  # type: ignore[assignment]
    return render(
        "test.py.j2",
        stem=stem,
        is_module=count is not None,
        golden_module=f"{stem if own_golden else operator.name}_golden",
        golden_function=f"{stem}_golden" if own_golden else operator.golden.name,
        golden_folder="HERE" if own_golden or count is None else "HERE.parent",
        kinds=[kind.__name__ for kind in (Bands, Draw, Made) if kind in kinds],
        tolerances=literal(tolerances, 0, len("TOLERANCES = ")),
        cases=literal(cases, 0, len("CASES = ")),
        bench={key: literal(value, 4, len(key) + 1) for key, value in bench.items()},
    )


def readme_source(operator: Operator, report: BuildReport, language: str) -> str:
    interface, first = operator.interface, operator.variants[0]
    dtypes = {
        tensor.name: " / ".join(
            dict.fromkeys(v.dtypes[tensor.name].value for v in operator.variants)
        )
        for tensor in interface.tensors
    }
    parameters = {parameter.name: parameter for parameter in first.computation.parameters}
    outputs = [
        {
            "name": name,
            "shape": operator.written_shape(first.computation.outputs[at]),
            "dtype": " / ".join(
                dict.fromkeys(v.computation.outputs[at].dtype.value for v in operator.variants)
            ),
        }
        for at, name in enumerate(operator.output_names)
    ]
    return render(
        f"readme.{language}.md.j2",
        name=operator.name,
        summary=operator.documents.spec.summary,
        library=operator.golden.library,
        call=", ".join(name for name, p in parameters.items() if p.value or p.default is None),
        updated=operator.updated(None, None),
        results=", ".join(operator.output_names),
        inputs=[
            {"name": name, "shape": operator.written_shape(value), "dtype": dtypes[name]}
            for name, parameter in parameters.items()
            if (value := parameter.value)
        ],
        scalars=[parameter for parameter in parameters.values() if not parameter.value],
        outputs=outputs,
        axes=list(interface.symbols.axes),
        report=report,
        phase=report.phases[-1],
        files=PhaseFiles(operator.name, is_module=False),
    )


def module_types(operator: Operator) -> list[dict[str, str]]:
    return [{n: describe(value) for n, value in m.outputs.items()} for m in operator.modules]
