"""Random subscripts and einsums, where the rules have the most corners."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from tracing.golden_kit import Case

from orchestrator.design.goldens.native import run_golden
from pypto.error import FeError

INPUTS = "x: f32[5, 6, 4, 7], i: i64[3], j: i64[2, 1]"

bounds = st.sampled_from(["", "", *range(-8, 9)])
slices = st.builds("{}:{}:{}".format, bounds, bounds, st.sampled_from(["", "", 2, 3, -1, -2]))
items = st.one_of(
    slices, slices, st.sampled_from([":", "None", "...", "0", "-2", "i", "j", "i - 4"])
)
keys = (
    st.lists(items, min_size=1, max_size=4).filter(lambda key: key.count("...") < 2).map(", ".join)
)


def check_if_legal(case):
    try:
        run_golden(case.golden, case.arguments({}))
    except FeError:
        assume(False)
    case.check({})


# NumPy 2.2 only warns of a bad index where the result is empty.
@pytest.mark.filterwarnings("error:Out of bound index found")
@pytest.mark.parametrize(("library", "examples"), [("numpy", 150), ("torch", 25)])
def test_subscripts(tmp_path, library, examples):
    pytest.importorskip(library)

    @settings(max_examples=examples)
    @given(keys, keys)
    def check(outer, inner):
        body = f"""
            part = x[{outer}]
            before = part * 1
            x[{outer}] = before * 2 + 1
            part[{inner}] = 7
            return before, part, x"""
        check_if_legal(Case(tmp_path, INPUTS, body, library))

    check()


terms = st.text("abcd", min_size=1, max_size=3)


@settings(max_examples=150)
@given(st.lists(terms, min_size=1, max_size=3), st.data())
def test_einsum(tmp_path_factory, operands, data):
    extents = {"a": "B", "b": "N", "c": "3", "d": data.draw(st.sampled_from("14"))}
    labels = data.draw(st.permutations(sorted(set("".join(operands)))))
    result = "".join(labels[: data.draw(st.integers(0, len(labels)))])
    names = [f"x{at}" for at in range(len(operands))]
    inputs = ", ".join(
        f"{name}: f32[{', '.join(map(extents.get, term))}]"
        for name, term in zip(names, operands, strict=True)
    )
    body = f"np.einsum('{','.join(operands)}->{result}', {', '.join(names)})"
    Case(tmp_path_factory.mktemp("einsum"), inputs, body).check({"B": 2, "N": 5})
