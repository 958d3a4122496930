"""What the generated tests import. They judge exactly as the gates do."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.design.cases import reference
from orchestrator.design.cases.compare import Comparison, detailed_tensor_compare
from orchestrator.design.cases.inputs import Bands, Case, Draw, Inputs, Made
from orchestrator.design.cases.reference import Source
from orchestrator.design.goldens import golden as goldens
from orchestrator.design.goldens.golden import load_golden
from pypto.error import FeError
from pypto.graph.dtypes import Array
from pypto.tracing.computation import final_state
from pypto.tracing.conversion import as_arrays, to_torch

__all__ = [
    "Bands",
    "Bench",
    "Case",
    "Draw",
    "Made",
    "detailed_tensor_compare",
    "golden_imports",
    "imports_from",
    "main",
    "report",
    "watch_golden",
]


@contextmanager
def imports_from(*folders: Path) -> Iterator[None]:
    """Lets a test find its neighbours wherever it is run from."""
    sys.path[:0] = map(str, folders)
    try:
        yield
    finally:
        for folder in folders:
            sys.path.remove(str(folder))


@contextmanager
def golden_imports(folder: Path, helpers: Path | None = None) -> Iterator[None]:
    """Lets a test import the golden in `folder`, even one that asks for `torch_npu`."""
    if helpers:
        sys.path.append(str(helpers))
    with goldens.golden_imports(folder):
        yield


def watch_golden(path: Path, sources: Sequence[Source], /, *args: Any, **kwargs: Any) -> Any:
    """Runs the golden at `path`, and returns the variables that `sources` picks."""
    golden = load_golden(path, path.stem.removesuffix("_golden"))
    arguments = as_arrays(golden.declared.bind(*args, **kwargs).arguments)
    outputs = reference.expected_outputs(golden, arguments, sources)
    return tuple(map(to_torch, outputs) if golden.library == "torch" else outputs)


@dataclass(frozen=True)
class Output:
    name: str
    actual: Array
    expected: Array
    exact: Callable[[], Array | None]
    alternatives: Callable[[int], Iterable[Array]]


class Bench:
    """`sources` picks variables of the golden; without it, the outputs are what it returns.

    The `updated` arguments are judged too, as the call leaves them.
    """

    def __init__(
        self,
        wrapper: Callable[..., Any],
        golden: Callable[..., Any],
        parameters: Sequence[str],
        outputs: Sequence[str],
        sources: Sequence[Source] = (),
        updated: Sequence[str] = (),
    ) -> None:
        self.wrapper, self.parameters, self.outputs = wrapper, parameters, outputs
        self.updated = updated
        self.sources = sources or [(None, at) for at in range(len(outputs))]
        path = Path(inspect.getfile(inspect.unwrap(golden)))
        self.golden = load_golden(path, path.stem.removesuffix("_golden"))
        self.inputs = Inputs(self.golden.make_inputs())

    def run(self, case: Case) -> list[Output]:
        """Nothing, for a hostile case on which the golden raises and the wrapper does too."""
        arguments = partial(self.inputs.arguments, case)
        given, library = arguments(), self.golden.library
        updated = [name for name in self.updated if given.get(name) is not None]
        states = [*map(final_state, updated)]
        sources = [*self.sources, *((state, 0) for state in states)]
        call = partial(
            reference.call_wrapper, self.wrapper, self.parameters, given, library, updated
        )
        try:
            expected = reference.expected_outputs(self.golden, given, sources)
        except FeError as error:
            if case.is_listed or not reference.is_refusal(error):
                raise
            if not reference.raises_too(call):
                print(f"[PRECISION_FAIL] {case.name}")
                raise AssertionError(
                    f"{case.name}: the wrapper must raise, as {error.cause}"
                ) from error
            return []
        second = reference.SecondOpinion(self.golden, arguments, sources, case.is_jittered)
        with reference.unchanged(given, self.inputs.shared(case)):
            actual = call()
        rows = zip([*self.outputs, *states], actual, expected, strict=True)
        return [
            Output(*row, partial(second.exact, at), partial(second.alternatives, at))
            for at, row in enumerate(rows)
        ]


def report(label: str, case: Case, result: Comparison) -> None:
    """Prints one line, and raises AssertionError unless the output is close."""
    where = f"{label}, {case.name}: {result.name}"
    if not result.all_close:
        print(f"[PRECISION_FAIL] {where}")
        raise AssertionError(f"{where}: {result.summary}")
    basis = " (judged against float64)" if result.is_rescued else ""
    basis += f" ({result.near_ties} elements follow near ties)" if result.near_ties else ""
    print(f"{where}: largest error {result.max_diff:.3g}{basis}")


def main(*tests: Callable[[], None]) -> int:
    """The exit status of a test file that is run as a script."""
    try:
        for test in tests:
            test()
    except AssertionError as error:
        print(error)
        return 1
    print("[PRECISION_PASS]")
    return 0
