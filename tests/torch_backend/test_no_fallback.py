"""Whatever cannot be compiled is refused by name, and whatever dynamo leaves out is compiled."""

import inspect

import pytest
import torch
from torch import randn
from torch_backend.kit import compiled, launches_of, names

import pypto
from pypto.error import FeError, PyptoWarning


@torch.library.custom_op("pypto_tests::doubled", mutates_args=("total",))
def doubled(x: torch.Tensor, total: torch.Tensor) -> torch.Tensor:
    total.add_(x)
    return x * 2


@torch.library.custom_op("pypto_tests::by_numpy", mutates_args=())
def by_numpy(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(x.numpy() * 2)


doubled.register_fake(lambda x, total: torch.empty_like(x))
by_numpy.register_fake(torch.empty_like)


def spectrum(x):
    return torch.linalg.svdvals(x.exp()).exp()


def test_a_refusal_names_the_op_and_the_line():
    with pytest.raises(FeError, match=r"aten\._linalg_svd cannot run as Ascend C") as caught:
        compiled(spectrum)(randn(5, 1))
    location = caught.value.location
    assert (location.file, location.line) == (__file__, inspect.getsourcelines(spectrum)[1] + 1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: by_numpy(x), "pypto_tests.by_numpy .* `numpy`"),
        (lambda x: torch.rand_like(x), "aten.rand_like .* random"),
        (lambda x: x.double(), "aten._to_copy .* no torch.float64"),
    ],
)
def test_other_refusals(function, message):
    with pytest.raises(FeError, match=message):
        compiled(function)(randn(3))


def test_torch_runs_an_op_only_when_asked():
    with pytest.warns(PyptoWarning, match="torch runs aten._linalg_svd"):
        assert len(launches_of(spectrum, (randn(5, 1),), options={"eager": True})[0]) == 2
    options = {"eager": ["aten._linalg_svd", "exp"]}
    assert launches_of(spectrum, (randn(5, 1),), options=options) == [[]]
    disabled = torch.compiler.disable(spectrum)
    assert launches_of(lambda x: disabled(x), (randn(5, 1),)) == [[]]


@pytest.mark.parametrize("options", [{"egaer": True}, {"eager": "exp"}, {"exact": 1}])
def test_bad_options(options):
    with pytest.raises(FeError, match="option"):
        compiled(spectrum, options=options)


def test_a_bad_index_is_reported_at_its_line():
    with pytest.raises(IndexError, match=r"aten\.embedding: an index is out of range") as caught:
        compiled(lambda w, i: torch.embedding(w, i))(randn(4, 4), torch.tensor([1, 7]))
    assert caught.value.location.file == __file__


def test_an_assertion_alone_is_a_kernel():
    check = compiled(lambda x: torch._assert_async(x, "must hold"))
    check(torch.tensor(True))
    with pytest.raises(ValueError, match="assertion"):
        check(torch.tensor(False))


def test_ops_between_graphs_and_their_gradients_are_kernels():
    x = randn(12, requires_grad=True)
    with pypto.profile() as forward:
        kept = compiled(lambda x: x[x > 0])(x)
    with pypto.profile() as backward:
        kept.backward(kept.detach())
    torch.testing.assert_close((kept, x.grad), (x[x > 0], x.relu()))
    assert names(forward.launches)[-1].startswith("index_")
    assert names(backward.launches)[-1].startswith("index_put")


def test_the_body_of_a_custom_op_is_compiled():
    (launches,) = launches_of(lambda x, total: doubled(x, total), (randn(4), randn(4)))
    assert {"add", "mul"} <= {name.partition("_")[0] for name in names(launches)}


def test_a_grouped_product_skips_empty_groups():
    left, right = (torch.randint(4, shape).bfloat16() for shape in ((8, 16), (3, 16, 16)))
    ends = torch.tensor([4, 4, 8], dtype=torch.int32)
    launches_of(lambda *operands: torch._grouped_mm(*operands), (left, right, ends))


def test_an_lstm_runs_op_by_op_and_leaves_torch_as_it_was():
    layer = torch.nn.LSTM(4, 4, bias=False)
    (launches,) = launches_of(lambda x: layer(x)[0], (randn(1, 1, 4),))
    assert any(name.startswith("sigmoid") for name in names(launches))
    assert torch.backends.mkldnn.enabled and torch.backends.mha.get_fastpath_enabled()


def test_other_backends_are_left_alone():
    compiled(spectrum)
    with pypto.profile() as profile:
        torch.compile(spectrum, backend="eager")(randn(5, 1))
    assert profile.launches == []
