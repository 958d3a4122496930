"""A quick share of `run.py`, and proof that its comparison tells right from wrong."""

import ml_dtypes
import numpy as np
import pytest
from differential import oracle, rounding
from differential.goldens import Golden, Input, Line
from differential.operators import Operator, Traced
from differential.steps import Step
from differential.trial import try_seed


@pytest.mark.parametrize(("make", "seeds"), [(Operator, range(16)), (Traced, range(1000, 1080))])
def test_random_goldens(make, seeds):
    trials = [try_seed(seed, make) for seed in seeds]
    faults = [f"seed {x.seed} {x.golden}{x.faults[0]}" for x in trials if x.faults]
    assert not faults, "\n".join(faults)
    answered = sum(x.counts["calls giving the golden's result"] for x in trials)
    assert answered > 0.7 * sum(x.counts["calls"] for x in trials)
    assert sum(x.counts["goldens refused"] for x in trials) <= 0.1 * len(trials)


@pytest.mark.parametrize(
    ("text", "error", "dtype", "right", "wrong"),
    [
        ("x0 * 3", None, np.float32, 1, 1 + 2e-7),
        ("x0 * 3", None, np.int32, 1, 2),
        ("np.exp(x0)", rounding.relative, np.float32, 1 + 3e-7, 1 + 3e-6),
        ("np.exp(x0)", rounding.relative, ml_dtypes.bfloat16, 1, 1.02),
        ("x0.sum(0)", rounding.summed, np.float32, 1 + 3e-7, 1 + 5e-6),
        ("x0.cumprod(0)", rounding.multiplied, np.float32, 1 + 3e-7, np.nan),
    ],
)
def test_comparison_allows_rounding_and_no_more(text, error, dtype, right, wrong):
    line = Line(f"t0 = {text}", Step(text, None, "f", error), "t0", {"x": "x0"})
    golden = Golden("numpy", {"x0": Input((40,), np.dtype(dtype).name)}, [line], ["t0"])
    arguments = {"x0": np.linspace(1, 2, 40).astype(dtype)}
    result, argument = native = oracle.run(golden, arguments)

    def verdict(factor):
        found = [(result.astype(np.float64) * factor).astype(dtype), argument]
        return oracle.mismatch(golden, arguments, native, found)

    assert verdict(right) is None
    assert "t0" in verdict(wrong)
