import operator

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pypto.graph import scalars as s


def c_divide(a, b):
    assume(b != 0)
    return int(a / b)


OPERATIONS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (s.divide, c_divide),
    (s.modulo, lambda a, b: a - c_divide(a, b) * b),
    (s.minimum, min),
    (s.maximum, max),
    (s.less, operator.lt),
    (s.equal, operator.eq),
    (s.logical_or, lambda a, b: bool(a or b)),
]
LENGTH = s.Var("n", lower=0)
BLOCK = s.Var("i", 0, s.ceil_divide(LENGTH, 4) - 1)
FREE = s.Var("x")
TREES = st.recursive(
    st.sampled_from([LENGTH, BLOCK, FREE]) | st.integers(-3, 8),
    lambda inner: st.tuples(st.sampled_from(OPERATIONS), inner, inner),
    max_leaves=7,
)


def build(tree, values=None):
    if isinstance(tree, tuple):
        (symbolic, concrete), left, right = tree
        return (concrete if values else symbolic)(build(left, values), build(right, values))
    return values.get(tree, tree) if values else tree


@settings(max_examples=500)
@given(TREES, st.integers(1, 20), st.integers(0, 4), st.integers(-9, 9))
def test_simplification_and_proofs_keep_the_value(tree, length, block, free):
    values = {LENGTH: length, BLOCK: block % ((length + 3) // 4), FREE: free}
    expression, expected = build(tree), build(tree, values)
    assert s.evaluate(expression, values) == expected
    assert s.substitute(expression, values) == expected
    assert expected >= 0 or not s.at_least(expression, 0)


def test_slices_have_constant_length():
    assert (BLOCK + 1) * 16 - BLOCK * 16 == 16


def test_a_tail_inside_its_loop_is_never_empty():
    tail = s.clamp(LENGTH - BLOCK * 4, 0, 4)
    assert tail == s.minimum(LENGTH - BLOCK * 4, 4)
    assert s.at_least(tail, 1)
    assert s.at_least(LENGTH, BLOCK * 4 + tail)
    assert not s.at_least(tail, 2)


def test_rows_of_a_flattened_batch_are_inside_it():
    batch = s.Var("B", lower=0)
    index = s.Var("b", 0, batch - 1)
    assert s.clamp(batch * LENGTH - index * LENGTH, 0, LENGTH) == LENGTH


def test_text():
    assert str(s.minimum(LENGTH - BLOCK * 4, 4)) == "min(n - i * 4, 4)"
    assert str(s.less(FREE, LENGTH)) == "n > x"
    assert str(LENGTH * s.divide(FREE + 1, 2)) == "n * ((x + 1) // 2)"
