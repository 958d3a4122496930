"""What a dynamic axis costs: an operator's estimate against its golden's with fixed shapes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from estimates import HERE, PLATFORM, estimate
from kernels import Row

from orchestrator.building.gates.cases import CasePlanner
from orchestrator.design.cases.inputs import Inputs
from orchestrator.design.cases.reference import call_wrapper
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.sizes import performance_extents
from orchestrator.design.understanding.understand import understand
from orchestrator.workflow.bench.estimating import generated_wrapper
from orchestrator.workflow.scaffold.draft import draft
from orchestrator.workflow.scaffold.request import from_flags
from orchestrator.workflow.scaffold.saving import save

DESIGNS = HERE.parent / "designs"


def timed(operator, arguments: dict) -> float:
    with tempfile.TemporaryDirectory() as folder:
        wrapper, names = (
            generated_wrapper(operator, Path(folder), PLATFORM),
            operator.parameters(None),
        )
        # Without arithmetic, an index that the kernel converts would steer it wrongly.
        has_indices = any(
            np.asarray(x).dtype == np.int64 and np.ndim(x) for x in arguments.values()
        )
        library = operator.golden.library
        return estimate(lambda: call_wrapper(wrapper, names, arguments, library), has_indices)


def drafted(golden: Path, arguments: dict, shapes: dict[str, str], sizes: list[str]) -> float:
    """With the design that `pypto new` writes. A tensor that `shapes` lacks has fixed extents."""
    tensors = {name: x for name, x in arguments.items() if isinstance(x, np.ndarray)}
    inputs = [f"{n}={x.dtype}{shapes.get(n, list(x.shape))}" for n, x in tensors.items()]
    numbers = [f"{name}={x!r}" for name, x in arguments.items() if name not in tensors]
    with tempfile.TemporaryDirectory() as folder:
        design = Path(folder) / "design"
        save(draft(from_flags(golden, None, inputs, sizes, numbers, [])).files, design)
        return timed(understand(read_design_set(design)), arguments)


def row(what: str, dynamic: float, fixed: float, most: float = 1.5) -> Row:
    measured = f"{dynamic:.1f} us against {fixed:.1f}: {dynamic / fixed:.2f}x"
    return what, measured, f"{most}x", dynamic <= most * fixed


def design_rows(design: Path) -> list[Row]:
    operator, found = understand(read_design_set(design)), []
    planner = CasePlanner(operator, operator.variants[0], is_consolidated=True)
    for extents in filter(None, performance_extents(operator.interface, {})):
        arguments = Inputs(operator.interface.made).arguments(planner.case("", extents))
        with tempfile.TemporaryDirectory() as folder:
            golden = Path(folder) / f"{operator.name}_golden.py"  # it may come from the YAML
            golden.write_text(operator.golden.source, encoding="utf-8")
            fixed = drafted(golden, arguments, {}, [])
        sizes = ", ".join(f"{axis}={size}" for axis, size in extents.items())
        found.append(row(f"{design.name}, {sizes}", timed(operator, arguments), fixed))
    return found


def golden_row(what: str, name: str, arguments: dict, shapes: dict[str, str], size: str) -> Row:
    golden = HERE / "goldens" / f"{name}_golden.py"
    return row(what, drafted(golden, arguments, shapes, [size]), drafted(golden, arguments, {}, []))


def rows() -> Iterator[Row]:
    random = np.random.default_rng(0)
    updates = {
        "table": np.zeros((1024, 64), np.float32),
        "index": random.integers(1024, size=32768),
        "rows": np.zeros((32768, 64), np.float32),
    }
    shapes = {"table": "[V,64]", "index": "[N]", "rows": "[N,64]"}
    keys = {"x": random.standard_normal(4097, np.float32)}
    softmax = understand(read_design_set(DESIGNS / "softmax"))
    short_rows = {"x": np.zeros((131072, 128), np.float32)}
    listed = drafted(softmax.golden.path, short_rows, {"x": "[R,C]"}, ["R=131072,C=128"])
    yield golden_row("np.add.at, 32768 x 64", "scatter_add", updates, shapes, "V=1024,N=32768")
    yield golden_row("argsort, 4097", "argsort", keys, {"x": "[N]"}, "N=4097")
    yield row("softmax, 131072 x 128, unlisted", timed(softmax, short_rows), listed, 1.3)
    for design in sorted(DESIGNS.iterdir()):
        yield from design_rows(design)
