"""Every rule of upstream's lint: its severity, what it asks for, and the fix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Severity = Literal["S0", "S1", "S2", "S3"]


@dataclass(frozen=True)
class LintRule:
    severity: Severity
    asks: str
    fix: str
    is_checked: bool = True


def _elsewhere(severity: Severity, asks: str, instead: str) -> LintRule:
    return LintRule(severity, asks, instead, is_checked=False)


_BY_CHECK = "`pypto check` reads documents in any of their forms, and says what is missing"
_BY_BUILD = "`pypto build` sees to this itself"
_NO_LOGS = "nothing to do: it concerns a report or log of upstream's agents"

UNUSED = ("OL27", "OL35", "OL36", "OL38")
RULES = {
    "OL01": LintRule(
        "S0",
        "Exactly one function is decorated @pypto.frontend.jit, spelled so",
        "keep one entry, decorated @pypto.frontend.jit, and call plain functions from it",
    ),
    "OL02": LintRule(
        "S1",
        "Outputs are written to, not rebound",
        "write `out[:] = value`, `out.move(value)` or pypto.assemble(value, offsets, out)",
    ),
    "OL03": LintRule(
        "S1", "The JIT function has no return", "write results into an output parameter"
    ),
    "OL04": LintRule(
        "S1",
        "A tile-shape call is reachable from the entry",
        "call pypto.set_vec_tile_shapes or pypto.set_cube_tile_shapes before the first op",
    ),
    "OL05": LintRule(
        "S1",
        "Tensor parameters of the entry are annotated pypto.Tensor",
        "annotate it pypto.Tensor([extents], dtype), or int, float or bool for a constant",
    ),
    "OL06": LintRule(
        "S1",
        "The kernel uses no built-in min or max",
        "write `a.min(b)` or `a.max(b)` on symbolic values",
    ),
    "OL07": LintRule(
        "S0",
        "pypto is imported plainly",
        "write `import pypto`, and spell names out as pypto.<name>",
    ),
    "OL08": LintRule(
        "S1",
        "There is a function whose name ends in _wrapper",
        "add <op>_wrapper, which allocates the outputs and calls the kernel",
    ),
    "OL09": _elsewhere(
        "S1", "The SPEC has front matter, the name, a formula, tensors and precision", _BY_CHECK
    ),
    "OL10": _elsewhere("S1", "The API report has its sections", _NO_LOGS),
    "OL11": LintRule(
        "S2", "The golden can be imported", "install or add the module, or drop the import"
    ),
    "OL12": _elsewhere(
        "S1", "DESIGN has sections on the graph, tiling and verification", _BY_CHECK
    ),
    "OL13": _elsewhere("S1", "Implementation, test and README exist after stage 5", _BY_BUILD),
    "OL14": _elsewhere("S1", "Stage 6 follows a completed stage 5", _BY_BUILD),
    "OL15": LintRule(
        "S1",
        "The golden imports no pypto, and uses neither .T nor .t()",
        "keep the golden to torch or NumPy, and name the axes, as in x.transpose(-1, -2)",
    ),
    "OL16": LintRule(
        "S1",
        "The implementation does not import the golden",
        "remove the import; only the test may use the golden",
    ),
    "OL17": LintRule(
        "S1",
        "The test defines no kernel",
        "move the kernel into <op>_impl.py and import its wrapper",
    ),
    "OL18": LintRule(
        "S1",
        "The test imports both the implementation and the golden",
        "import from <op>_impl and from <op>_golden",
    ),
    "OL19": LintRule(
        "S1",
        "The test compares with assert_allclose or detailed_tensor_compare",
        "compare every output with one of them",
    ),
    "OL20": LintRule(
        "S1",
        "A device test reads TILE_FWK_DEVICE_ID and calls set_device",
        "call torch.npu.set_device(int(os.environ['TILE_FWK_DEVICE_ID']))",
    ),
    "OL21": LintRule(
        "S2",
        "There are tests at both levels",
        "name a small-shape test ..._l0 and a P0 test ..._l1",
    ),
    "OL22": LintRule(
        "S2",
        "The test's inputs are seeded",
        "call torch.manual_seed, or draw from np.random.default_rng(seed)",
    ),
    "OL23": LintRule(
        "S2",
        "A reminder that the implementation has no loop",
        "if an axis is dynamic or large, walk over it with pypto.loop",
    ),
    "OL24": _elsewhere("S1", "The state file parses and has its keys", _BY_BUILD),
    "OL25": LintRule(
        "S1",
        "No annotation is empty; a missing dtype only warns",
        "write pypto.Tensor([extents], dtype), with pypto.DYNAMIC for an axis that varies",
    ),
    "OL26": LintRule(
        "S1", "Tensor parameters come before the others", "move the tensors to the front"
    ),
    "OL28": LintRule(
        "S2",
        "sigmoid, softmax, sin and cos get FP32",
        "cast the operand with pypto.cast(x, pypto.DT_FP32) first",
    ),
    "OL29": LintRule(
        "S2",
        "Some annotated axis is dynamic",
        "write pypto.DYNAMIC for each axis whose size varies",
    ),
    "OL30": LintRule("S2", "The test covers each dtype of the SPEC", "add a case for it"),
    "OL31": LintRule(
        "S1",
        "The design's dynamic axes are DYNAMIC in the implementation",
        "annotate those axes pypto.DYNAMIC",
    ),
    "OL32": LintRule("S2", "The test's tolerances are the SPEC's", "use the SPEC's atol and rtol"),
    "OL33": LintRule(
        "S2",
        "Golden and wrapper have equally many required parameters",
        "give the wrapper the golden's parameters and defaults",
    ),
    "OL34": LintRule("S1", "The test covers each P0 shape", "add a case for it"),
    "OL37": LintRule(
        "S3",
        "The implementation reuses the design's names for intermediates",
        "name the tensor as the design does",
    ),
    "OL39": _elsewhere("S1", "All three documents have front matter", _BY_CHECK),
    "OL40": _elsewhere("S1", "The required front matter keys are filled", _BY_CHECK),
    "OL41": LintRule("S1", "No lint output is pasted into a code file", "delete the line"),
    "OL42": LintRule(
        "S1",
        "The test does not force the simulator where there is an NPU",
        "leave run_mode alone, and set PYPTO_RUN_MODE=sim when you want the model",
    ),
    "OL43": LintRule(
        "S1",
        "Dynamic axes imply a real pypto.loop",
        "loop over the axis, as in `for i in pypto.loop(pypto.ceildiv(n, 256))`",
    ),
    "OL44": _elsewhere("S1", "The active phase has its implementation, golden and test", _BY_BUILD),
    "OL45": LintRule(
        "S0",
        "The wrapper does not call the kernel from a Python loop",
        "move the loop into the kernel as a pypto.loop, and call it once",
    ),
    "OL46": LintRule(
        "S2",
        "pypto.loop(1) appears only where there is no other loop",
        "remove it and keep its body",
    ),
    "OL47": LintRule(
        "S3",
        "Where there are several sub-kernels, each sets its own tiles",
        "set the tile shapes at the top of this function",
    ),
    "OL48": LintRule(
        "S0",
        "Tile sizes are literals or names bound to them, and in a cube pair L0 divides L1",
        "write whole numbers, as in set_cube_tile_shapes([128, 128], [64, 256], [128, 128])",
    ),
    "OL49": LintRule(
        "S1", "unroll_list is on innermost loops only", "move unroll_list to the innermost loop"
    ),
    "OL50": LintRule(
        "S1",
        "The wrapper takes the primary inputs in order, and a module's suffix is cumulative",
        "use the YAML's inputs in order, and name module files module1, module12, module123",
    ),
    "OL51": LintRule(
        "S1",
        "Each declared output gets a write that is no mere copy, fill or reshape",
        "compute each output in the kernel and write it",
    ),
    "OL52": LintRule(
        "S1",
        "A view's shape, offsets and valid_shape have equal length",
        "give one entry for each axis in all three",
    ),
    "OL53": _elsewhere("S2", "MEMORY's inventory of golden functions is ticked", _NO_LOGS),
    "OL54": _elsewhere("S1", "MEMORY's self-review is ticked", _NO_LOGS),
    "OL55": LintRule("S0", "Each pypto.<name> exists", "use a name from docs/language.md"),
    "OL56": LintRule(
        "S0", "unroll_list has one value until tuning", "keep one value, such as unroll_list=[1]"
    ),
    "OL57": LintRule(
        "S0",
        "Graph code loops only by pypto.loop, pypto.loop_unroll or range",
        "rewrite it as a `for` over pypto.loop or range",
    ),
    "OL58": LintRule(
        "S0",
        "The wrapper allocates outputs with torch or NumPy, giving dtype and device",
        "write torch.empty(shape, dtype=..., device=x.device), or np.empty(shape, dtype=...)",
    ),
    "OL59": _elsewhere("S1", "The golden's performance report has its section", _NO_LOGS),
    "OL60": LintRule(
        "S0",
        "The function that the test calls reaches a JIT entry",
        "call the kernel from the wrapper",
    ),
    "OL61": LintRule(
        "S1",
        "No illegal cast, nested Element, scalar first operand or misplaced dtype",
        "cast in two steps, put the tensor first, and pass dtype= by name",
    ),
    "OL62": LintRule(
        "S0",
        "The host does no tensor arithmetic; layout, allocation, casts and scalars are allowed",
        "move this computation into the kernel",
    ),
}
