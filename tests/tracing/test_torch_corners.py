"""Where torch's own sample inputs go: tensors of rank 0 or without elements, and rarer ops."""

import numpy as np
import pytest
from tracing.golden_kit import Case

import pypto
from pypto.error import FeError

torch = pytest.importorskip("torch")

INPUTS = "x: f32[3, 7], y: f32[7], s: f32[], ids: i64[5], image: f32[2, 2, 7, 5]"
CASES = {
    "rank 0 along an axis": """
        zero = ids[0] * 0
        return (
            s.cumsum(0), s.cumprod(-1), *s.cummax(0), s.softmax(0), s.log_softmax(-1), *s.max(0),
            s.argmin(-1, True), *s.sort(), *s.topk(1), *s.kthvalue(1), *s.median(0), *s.mode(),
            s.transpose(0, -1), s.unfold(0, 1, 1), s.gather(0, zero), y.gather(0, zero),
            s.index_select(0, zero), s.index_add(0, zero, s), s.scatter(0, zero, 2.0),
            s.scatter_reduce(0, zero, s, "prod"), s.clone().cumsum_(0), s.nonzero_static(size=1),
        )""",
    "no elements": """
        none = ids[:0]
        x[:0].add_(1)
        return x.gather(0, none), x.scatter(0, none, x), y[:0].median(), x.unfold(1, 0, 2)""",
    "ranges": """
        return (
            torch.arange(-1.5, 3.0, 1.5, dtype=torch.int32),
            torch.linspace(-2.5, 4.3, 50, dtype=torch.int32),
            torch.linspace(s, 3, 5), torch.linspace(0.1, 7.7, 13) == 7.7,
            torch.logspace(1.2, 3, 4, dtype=torch.int32), torch.logspace(-30, 0, 7).log(),
        )""",
    "ranks": """
        holes = torch.where(x > 0.5, math.nan, x)
        return *holes.nanmedian(1), holes.nanmedian(), *x.round().mode(1), x.logcumsumexp(1)""",
    "searches": """
        edges, order = x.sort(1)
        return (
            torch.searchsorted(edges, x[:, :4], side="right"),
            torch.searchsorted(x, x[:, 2:], sorter=order),
            (x > 0).nonzero_static(size=15, fill_value=-2),
        )""",
    "writes": """
        z = x.clone()
        z.diagonal(2).mul_(3)
        return (
            z, x.diagonal_scatter(y[:2], -1), x.masked_scatter(y > 0, image), x.take(ids - 2),
            x.put(ids - 2, y[:5], True), x.index_reduce(1, ids, x[:, :5], "mean"),
        )""",
    "products": """
        return (
            torch.addbmm(y, image[0], image[1].mT, beta=2), F.pdist(x, 3),
            F.bilinear(image[0, 0], image[0, 1], image[1, :, :5], y[:2]),
        )""",
    "pools": """
        tied = torch.where(image > 1.5, math.nan, image.round())
        return (
            *F.max_pool2d(tied, 3, 2, 1, ceil_mode=True, return_indices=True),
            *F.adaptive_max_pool2d(tied, (3, 4), return_indices=True),
        )""",
    "bags": """
        starts = torch.tensor([0, 2, 2])
        bags = [F.embedding_bag(ids, x.T, starts, mode=m, padding_idx=1) for m in ("max", "mean")]
        return *bags, F.embedding(ids, x.T.clone(), max_norm=1.0)""",
    "gradients": """
        image = image.clone().requires_grad_()
        parts = (
            F.avg_pool2d(image, 3, 2, 1, count_include_pad=False),
            F.adaptive_avg_pool2d(image, (3, 2)), F.adaptive_max_pool2d(image, (3, 2)),
            F.pad(image, (2, 1, 0, 3), "replicate"), F.softshrink(image), F.hardshrink(image),
            x.masked_scatter(y > 0, image), torch._weight_norm(image, image[:, :1, :1, :1] * 1, 0),
        )
        return [torch.autograd.grad(part.sin().sum(), image)[0] for part in parts]""",
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", CASES)
def test_the_trace_gives_what_torch_gives(tmp_path, name):
    Case(tmp_path, INPUTS, CASES[name], "torch").check({})


def test_the_gradient_of_a_bag_is_refused(tmp_path):
    body = "torch.ops.aten._embedding_bag(x, ids, ids[:1] * 0, False, 1)"
    with pytest.raises(FeError, match="the gradient of embedding_bag"):
        Case(tmp_path, INPUTS, body, "torch").trace()


def test_special_functions_on_the_model():
    def functions(x, p):
        special = torch.special
        wide = x.lgamma(), x.digamma(), special.erfcx(x), x.i0(), special.i1e(x)
        return *wide, (p * 2 - 1).erfinv(), special.ndtri(p), x.nextafter(p), x.angle()

    edges = [0, -0.0, 1, 2, -1, -3, np.inf, np.nan, 1e-30, -1e-20, 1e20]
    x = torch.tensor([*edges, *np.linspace(-20.1, 30, 400), *np.geomspace(1e-6, 80, 101)]).float()
    p = torch.tensor([0, 1, 0.5, -1, 2, *np.geomspace(1e-35, 1, 254), *np.linspace(0, 1, 253)])
    *results, neighbours, angles = pypto.compile_function(functions)(x, p := p.float())
    exact = [*functions(x.double(), p.double())[:-2]]
    exact[5] = (p * 2 - 1).double().erfinv()
    for ours, theirs in zip(results, exact, strict=True):
        torch.testing.assert_close(ours, theirs.float(), rtol=1.3e-6, atol=3e-6, equal_nan=True)
    expected = x.nextafter(p), x.angle()
    torch.testing.assert_close((neighbours, angles), expected, rtol=0, atol=0, equal_nan=True)


def test_the_maximum_of_each_bag_on_the_model():
    def bags(table, ids, starts):
        return torch.nn.functional.embedding_bag(ids, table, starts, mode="max")

    given = (
        torch.arange(-20.0, 20).reshape(8, 5),
        torch.tensor([3, 0, 7, 1]),
        torch.tensor([0, 2, 2]),
    )
    assert torch.equal(pypto.compile_function(bags)(*given), bags(*given))
