"""One golden against its operator, over all its calls."""

import tempfile
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from differential import oracle
from differential.arguments import calls
from differential.goldens import random_golden
from differential.operators import Operator

from pypto.error import FeError, PassError, PyptoError

_GOLDENS_ERRORS = (ArithmeticError, AssertionError, IndexError, RuntimeError, ValueError)


@dataclass
class Trial:
    seed: int
    golden: str
    counts: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)
    refusals: list = field(default_factory=list)


def try_seed(seed, make=Operator):
    with warnings.catch_warnings(), np.errstate(all="ignore"), tempfile.TemporaryDirectory() as tmp:
        warnings.simplefilter("ignore")
        golden = random_golden(seed)
        trial = Trial(seed, str(golden), Counter(goldens=1))
        try:
            operator = make(golden, Path(tmp))
            for label, arguments in calls(golden, operator.blocks, seed):
                outcome, detail = _call(golden, operator, arguments)
                trial.counts.update(["calls", f"calls {outcome}"])
                if detail:
                    found = trial.faults if outcome == "wrong" else trial.refusals
                    found.append(f"{label}: {detail}")
        except (FeError, PassError) as error:
            trial.counts["goldens refused"] += 1
            is_crash = "the golden raised" in str(error)  # which it does not, run natively
            (trial.faults if is_crash else trial.refusals).append(f"building: {error}")
        except Exception:
            trial.faults.append(traceback.format_exc(-4))
        trial.counts["goldens with a fault"] += bool(trial.faults)
        return trial


def _call(golden, operator, arguments):
    try:
        native, raised = oracle.run(golden, arguments), None
    except _GOLDENS_ERRORS as error:
        native, raised = None, error
    try:
        found = operator(arguments)
    except (IndexError, ValueError) as error:
        if raised:
            return "raising as the golden does", None
        if isinstance(error, ValueError) and not operator.launches:
            return "refused by the wrapper", str(error)
        if "out of range" in str(error) and _has_bad_index(golden, arguments):
            return "refused for a bad index that the golden never follows", str(error)
        return "wrong", f"raises {error!r}, and the golden does not"
    except (FeError, PassError):
        raise
    except PyptoError as error:
        return "wrong", repr(error)
    if raised:
        return "wrong", f"returns, and the golden raises {raised!r}"
    problem = oracle.mismatch(golden, arguments, native, found)
    return ("wrong", problem) if problem else ("giving the golden's result", None)


def _has_bad_index(golden, arguments):
    """Torch does not look at the indices where the slices that they pick are empty."""
    sizes = {}
    for name, tensor in golden.inputs.items():
        sizes.update(zip(tensor.shape, arguments[name].shape, strict=True))
    return any(
        ((arguments[name] < -extent) | (arguments[name] >= extent)).any()
        for name, tensor in golden.inputs.items()
        if (extent := sizes.get(tensor.indexes, tensor.indexes)) is not None
    )
