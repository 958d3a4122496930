"""What is compared with a golden: its operator on the model, or only its trace."""

import importlib.util
import re

import numpy as np
from differential.goldens import EXAMPLES, numpy_type, sized

from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.goldens.golden import load_golden
from orchestrator.design.understanding.understand import understand
from orchestrator.printing import generate
from orchestrator.workflow.scaffold.draft import draft
from orchestrator.workflow.scaffold.request import from_flags
from orchestrator.workflow.scaffold.saving import save
from pypto.graph import dtypes
from pypto.graph.scalars import Var
from pypto.tracing.computation import TensorType
from pypto.tracing.conversion import to_numpy
from pypto.tracing.entry import trace_golden
from pypto.tracing.evaluation import evaluate_computation, guards_hold


class Operator:
    """By way of the documents that `pypto new` writes, and called through its wrapper."""

    def __init__(self, golden, folder):
        self.golden, self.launches = golden, 0
        path = folder / "op_golden.py"
        path.write_text(golden.source)
        sizes = ",".join(f"{axis}={EXAMPLES[0][axis]}" for axis in golden.axes)
        request = from_flags(path, None, golden.flags, [sizes] * bool(sizes), [], [])
        save(draft(request).files, folder)
        self.source = generate(understand(read_design_set(folder)).phase(None)).source
        (folder / "op_impl.py").write_text(self.source)
        spec = importlib.util.spec_from_file_location("op_impl", folder / "op_impl.py")
        self.module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.module)
        kernel = self.module.op_kernel_npu

        def launch(*arguments):
            self.launches += 1
            return kernel(*arguments)

        self.module.op_kernel_npu = launch

    @property
    def blocks(self):
        found = re.findall(r"ceildiv\(.*?, (\d+)\)|if [BN] <= (\d+)", self.source)
        return sorted({int(block or bound) for block, bound in found})

    def __call__(self, arguments):
        """The results, then the arguments as the wrapper leaves them."""
        self.launches = 0
        given = [self.golden.admit(x) for x in arguments.values()]
        results = self.module.op_wrapper(*given) or ()
        return [np.array(to_numpy(x)) for x in (*results, *given)]


class Traced:
    """The trace on the NumPy evaluator, which is ten times as quick and tests the tracers alone."""

    blocks = ()

    def __init__(self, golden, folder):
        self.launches, path = 0, folder / "op_golden.py"
        path.write_text(golden.source)
        axes = {axis: Var(axis, 0) for axis in golden.axes}
        tensors = {
            name: TensorType(sized(x.shape, axes), dtypes.from_numpy(numpy_type(x.dtype)))
            for name, x in golden.inputs.items()
        }
        self.computation = trace_golden(load_golden(path, "op"), tensors, {}, axes, (), EXAMPLES[0])

    def __call__(self, arguments):
        computation = self.computation
        self.launches = int(guards_hold(computation, arguments))
        if not self.launches:
            raise ValueError("the extents break a guard")
        values = evaluate_computation(computation, arguments)
        for check in computation.checks:
            if not values[check.condition].all():
                raise ValueError(check.failure.message)
        after = arguments | {name: values[value] for name, value in computation.updates.items()}
        return [*(values[output] for output in computation.outputs), *after.values()]
