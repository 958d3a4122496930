"""What each code means: our errors, the model's faults, lint rules and upstream's families."""

from __future__ import annotations

import re
from dataclasses import dataclass

from orchestrator.errors import DesignError, Problem
from orchestrator.lint.rules import RULES


@dataclass(frozen=True)
class Explanation:
    code: str
    kind: str
    meaning: str
    advice: str


_PROBLEMS = {
    Problem.MISSING: (
        "A file or folder is missing.",
        "A design set needs SPEC.md, DESIGN.md and <op>_golden.py; formulas in the YAML can stand in for the golden. `pypto new` writes the documents from a golden.",
    ),
    Problem.UNREADABLE: (
        "A file cannot be read: it is not UTF-8, not valid Python, or a damaged state file.",
        "Save it as UTF-8, correct the line that is named, or delete the state file.",
    ),
    Problem.BAD_YAML: (
        "The YAML, or a document's front matter, does not parse.",
        "Close every bracket and quote, indent with spaces, and quote text that holds a colon.",
    ),
    Problem.BAD_FIELD: (
        "A field is missing, or its value is not of the kind that it needs.",
        "The message shows how to write it; docs/design-documents.md lists every field.",
    ),
    Problem.WIRING: (
        "module_interfaces.yaml breaks one of the six wiring rules, or its ids are out of order.",
        "An input comes from primary_inputs or an earlier module, a final output from a module, names are unique in a module, and shapes and dtypes are well formed.",
    ),
    Problem.DISAGREEMENT: (
        "Two places in the documents say different things.",
        "The message names both. Correct the one that is wrong.",
    ),
    Problem.AMBIGUOUS: (
        "The documents leave something open, or can be read in two ways.",
        "Write what the message suggests. `pypto check` shows what has been understood.",
    ),
    Problem.CONTRADICTION: (
        "The golden does not do what the documents say.",
        "Compare the declared names, shapes and dtypes with the golden's. A module's output must be a variable of the golden.",
    ),
    Problem.LIMIT: (
        "A document or a test case is past a limit on size.",
        "docs/design-documents.md lists the limits. List smaller shapes: a dynamic axis takes any size once it is built.",
    ),
    Problem.USER_CODE: (
        "A golden or an edited file ran past the time limit, exited or crashed its process.",
        "Look at the line that is named. PYPTO_TIME_LIMIT sets the limit, in seconds.",
    ),
    Problem.INCONCLUSIVE: (
        "Much of the golden's result is NaN or infinite on random inputs, so a gate would prove nothing.",
        "Give the inputs' ranges in the SPEC, or a _make_inputs function in the golden.",
    ),
    Problem.PHASE_ORDER: (
        "A phase was asked for before the one before it was verified.",
        "Build the earlier phase first. `pypto status` shows which is next.",
    ),
    Problem.BAD_ARGUMENT: (
        "An option, a variable or an input file does not suit the operator.",
        "The message says what is accepted.",
    ),
}
_FAULTS = {
    "race": (
        "Two pipes or cores touch the same bytes, one of them writing, with nothing to order them.",
        "Add a SetFlag and WaitFlag pair, or a cross-core flag, between the two lines that are named.",
    ),
    "out_of_bounds": (
        "An instruction reaches outside its tensor or its memory.",
        "Check offsets, indices and the length of the last block.",
    ),
    "misaligned": (
        "An address or a length lacks the alignment that the instruction needs.",
        "Align on-chip buffers to 32 bytes, and copy tails with DataCopyPad.",
    ),
    "uninitialized": (
        "A value is read that nothing has written.",
        "Write or fill the buffer first, and keep padding out of reductions.",
    ),
    "deadlock": (
        "A core waits for a flag that nothing will set.",
        "Pair every wait with a set on every path, in idle cores too.",
    ),
    "flag": (
        "A flag is set twice, left set at the end, or has an id that does not exist.",
        "Match each SetFlag with exactly one WaitFlag.",
    ),
    "bad_argument": (
        "An instruction's field is out of range, or its dtype is not supported.",
        "Split the work so that counts and strides fit their fields.",
    ),
}
_GATES = {
    "precision": (
        "An output differs from the golden's by more than the tolerance.",
        "The message names the module, the worst element and whether a tail is at fault.",
    ),
    "aicore": (
        "The model found a fault while the kernel ran.",
        "Explain the fault's kind, as in `pypto explain race`.",
    ),
    "host_crash": (
        "The file raised an exception, hung or ended its process.",
        "Look at the line that is named.",
    ),
    "tile_shape": (
        "The kernel is legal but could not be fitted to the chip.",
        "Use smaller blocks or tile shapes.",
    ),
    "structure": (
        "The file breaks a lint rule or a rule of the language, or returns the wrong shape or dtype.",
        "Run `pypto lint` on it.",
    ),
}
_CODES = {
    "F00001": "A value has the wrong type.",
    "F00002": "A value is not allowed, such as a symbol where a number is needed. Our front end and tracer report every refusal under this code.",
    "F00003": "The program failed while it ran.",
    "F0000A": "An op computes on a dynamic shape; view a block of fixed shape first.",
    "F0000B": "Shapes do not fit together.",
    "F0000C": "A tile shape is missing or not allowed.",
    "F21002": "A type is wrong.",
    "F21003": "A value is wrong.",
    "F21008": "A dynamic shape is used where it cannot be.",
    "F21009": "Dependencies form a cycle, as when one tensor is both viewed and assembled.",
    "F40000": "A legal program could not be lowered for the chip.",
    "F40003": "Shapes disagree inside a pass.",
    "F40005": "On-chip memory could not be allocated; use smaller tiles.",
    "F43000": "The graph has a cycle.",
    "F62014": "A symbol is missing from the generated code.",
    "F63001": "The generated code did not compile.",
    "F7400B": "The workspace is too small.",
    "F92010": "The simulator deadlocked.",
    "FC0000": "A parameter of a vector op is wrong.",
    "FC0001": "A vector op does not take this dtype.",
    "FC1000": "A vector tile shape is wrong.",
    "FC1001": "A vector tile's last axis is not a multiple of 32 bytes.",
    "FC3001": "The operands of a matmul do not match.",
    "FC4000": "A cube tile shape is wrong.",
    "FC4001": "A cube tile is not aligned.",
}
_FAMILIES = {
    "F0": ("the user's program", "Correct the line that the message names."),
    "F1": ("common code", "Read the message; if the program is legal, report it as a bug."),
    "F[23]": ("graph building", "Check the shapes, dtypes and views at the line that is named."),
    "F[45]": (
        "the compiler's passes",
        "Try smaller tile shapes, and check that views and assembles fit.",
    ),
    "F6": (
        "code generation",
        "Keep the generated source with PYPTO_DUMP_PATH and look at the line.",
    ),
    "F[78]": ("the runtime", "`pypto doctor` checks the compiler, CANN and the devices."),
    "F9": ("the simulator", "Look for a wait that nothing answers."),
    "FA": ("distributed execution", "This tool runs one device, and does not raise these."),
    "FB": ("the verifier", "A result differs from its reference; compare level by level."),
    "FC[0-2]": (
        "vector ops",
        "Check the dtype, and that the tile has the operand's rank and is aligned.",
    ),
    "FC[3-5]": ("matmul", "Give operands of one dtype, and cube tiles in multiples of 16."),
    "FC[6-8]": ("convolution", "Check the operands' layout and tile shapes."),
    "FC9": ("view ops", "Give shape, offsets and valid_shape one entry for each axis."),
    "FC": (
        "operations",
        "FC0 to FC2 are vector ops, FC3 to FC5 matmul, FC6 to FC8 convolution, FC9 views.",
    ),
}


def catalogue() -> list[Explanation]:
    entries = [
        Explanation(problem.value, "bad input", *text) for problem, text in _PROBLEMS.items()
    ]
    entries += [Explanation(kind, "failed gate", *text) for kind, text in _GATES.items()]
    entries += [Explanation(kind, "kernel fault", *text) for kind, text in _FAULTS.items()]
    for code, rule in RULES.items():
        kind = f"lint rule, {rule.severity}" + (
            "" if rule.is_checked else ", not checked by pypto lint"
        )
        entries.append(
            Explanation(code, kind, f"{rule.asks}.", f"{rule.fix[0].upper()}{rule.fix[1:]}.")
        )
    return entries


def explain(code: str) -> Explanation:
    key = (
        re.sub(r"^(errcode:?|0x|error)\s*", "", code.strip(), flags=re.IGNORECASE)
        .strip("[]")
        .upper()
    )
    key = re.sub(r"^(OL|D)(\d)$", r"\g<1>0\2", re.sub(r"^RULE[1-6]$", Problem.WIRING.value, key))
    if found := next((entry for entry in catalogue() if entry.code.upper() == key), None):
        return found
    if key in ("OL27", "OL35", "OL36", "OL38"):
        return Explanation(key, "lint rule", "Upstream leaves this id unused.", "Nothing to do.")
    for prefix, (component, advice) in _FAMILIES.items():
        if re.match(prefix, key) and re.fullmatch("[0-9A-FX]{2,6}", key):
            meaning = _CODES.get(key, f"An error from {component}.")
            return Explanation(key, f"PyPTO error code: {component}", meaning, advice)
    raise DesignError(
        Problem.BAD_ARGUMENT,
        f"{code!r} is no known code; try one such as D05, OL45, race or FC1001, or run "
        "`pypto explain` alone for the list",
    )
