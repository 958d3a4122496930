"""Complex numbers and Fourier transforms inside a torch golden."""

import pytest
from printing.kit import Operator

from pypto.error import FeError

pytest.importorskip("torch")

PAIRS = "x: f32[B, 6, 2], y: f32[B, 6, 2]"
SIZES = {"B": 3}, {"B": 1}, {"B": 7}


def with_complex(tmp_path, body):
    made = "a, b = torch.view_as_complex(x * 1), torch.complex(y[..., 0], y[..., 1]);"
    return Operator(tmp_path, PAIRS, made + body, "torch", lowest=1)


@pytest.mark.parametrize(
    "result",
    [
        "a * b - a.conj() + 2",
        "(1 - a) * (0.5 + 2j) / b + x[..., 0] * 1j",
        "torch.polar(x[..., 0], y[..., 1]) * torch.exp(b) / 3",
        "torch.cat([a, x[..., 0]], 1)[:, 1::2].flip(1).reshape(-1, 2, 3).transpose(1, 2).sum(1)",
        "torch.where(x[..., 0] > 0, a, b.mean(1, keepdim=True)).view(-1, 3, 2)[:, [2, 0]]",
        "torch.einsum('bij,bjk->bik', a.view(-1, 2, 3), b.view(-1, 3, 2))",
        "F.pad(a, (1, 2), value=3) + x[:, :1, 0].to(torch.complex64)",
        "torch.stack([*a.roll(1, 1).chunk(2, 1), b.narrow(1, 1, 3)]).movedim(0, 2).cumsum(1)",
        "-a.unflatten(1, (2, 3)).permute(0, 2, 1).flatten(1).repeat(1, 2).t().unsqueeze(0)",
        "sum(a.unbind(1)).unsqueeze(1).expand(-1, 6) + torch.zeros_like(b) + a.new_zeros(6)",
        "a.gather(1, x[..., 0].argsort(1)).index_select(1, torch.tensor([5, 0])).detach()",
        "a.split([1, 5], 1)[0].squeeze(1).to(torch.complex128).cfloat() / (y[:, 0, 0] * 1e30)",
        "a.view(-1, 2, 3) @ b.view(-1, 2, 3).mH",
        "torch.complex(a.abs(), b.angle()) + a.real - b.imag",
    ],
)
def test_ops(tmp_path, result):
    operator = with_complex(tmp_path, f"return torch.view_as_real(({result}).contiguous())")
    operator.build().agrees(*SIZES, error=1e-4)


@pytest.mark.parametrize(
    "body",
    [
        "z = torch.zeros(x.shape[0], 8, dtype=torch.cfloat);z[:, :3] = a[:, 3:];z[:, 5] = 1j",
        "z = a.clone();z[:, [4, 1]] = b[:, :2];z.sub_(b, alpha=2)",
        "z = a.clone();z[:, 2:] *= b[:, :4];z += 1",
        "c = a.view(-1, 2, 3).mT.contiguous();c *= 2;a.contiguous().add_(1);z = a + c.flatten(1)",
        "z = a\nfor _ in range(40):\n    z = z * 0.5j + b\nz = z + 0",
        "z = a + 1;z.imag.mul_(2);z = z * a",
        "w = x * 1;z = torch.view_as_complex(w)[:, 1:];w *= 2",
        "w = x * 1;torch.view_as_complex(w).mul_(b);z = torch.view_as_complex(w)",
    ],
)
def test_writes_show_wherever_they_do_in_torch(tmp_path, body):
    with_complex(tmp_path, body + ";return z.real * 1, z.imag * 1").build().agrees(*SIZES)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return a * b", "a complex tensor cannot be used in this way"),
        ("return a.sqrt().real", "sqrt is not supported"),
        ("r = torch.view_as_real(a);a *= 2;return r", "shares memory"),
        ("c = a.conj();c *= 2;return a.imag", "shares memory"),
        ("return torch.fft.rfft(x, dim=0).real", "FFT"),
    ],
)
def test_refusals(tmp_path, body, words):
    with pytest.raises(FeError, match=words):
        with_complex(tmp_path, body).build()


@pytest.mark.parametrize(
    ("length", "result"),
    [
        (1, "torch.fft.fft(x)"),
        (12, "torch.fft.rfft(x, norm='ortho')"),
        (131, "torch.fft.ifft(x)"),
        (300, "torch.fft.rfft(x, n=391) / 20"),
        (40, "torch.fft.fft2(x, norm='forward')"),
        (40, "torch.fft.ihfft(x, dim=1)"),
        (9, "torch.fft.irfft2(torch.fft.rfft2(x) * (1 + 1j), s=(4, 9)) + 0j"),
        (9, "torch.fft.irfft(x * (2 - 1j)) + 0j"),
        (9, "torch.fft.hfft(x * (2 - 1j), n=11) + 0j"),
        (2 * 129 * 131, "torch.fft.fft(x[:, 0], norm='ortho')"),
    ],
)
def test_transforms(tmp_path, length, result):
    body = f"z = {result};return z.real * 1, z.imag * 1"
    operator = Operator(tmp_path, f"x: f32[B, 4, {length}]", body, "torch", lowest=1)
    operator.build().agrees({"B": 2}, error=2e-5)


def test_a_long_convolution_on_the_model(tmp_path):
    body = "u, k = (torch.fft.rfft(t, n=400) for t in (x, w));"
    body += "return torch.fft.irfft(u * k, n=400)[..., :200] / 10"
    operator = Operator(tmp_path, "x: f32[B, 3, 200], w: f32[3, 200]", body, "torch", lowest=1)
    operator.build(on_model=True).agrees({"B": 2}, error=2e-5)


def test_rotary_embedding_by_a_complex_constant(tmp_path):
    body = "pairs = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2));"
    body += "return torch.view_as_real(pairs * TURNS[:, None]).flatten(3).type_as(x)"
    footer = "TURNS = torch.polar(torch.ones(5, 4), torch.arange(20.0).reshape(5, 4))"
    operator = Operator(tmp_path, "x: f16[B, 5, 3, 8]", body, "torch", lowest=1, footer=footer)
    operator.build(on_model=True).agrees({"B": 2})


def test_a_scalar_argument_stays_one(tmp_path):
    body = "return (torch.fft.fft(x) * scale + scale).imag"
    operator = Operator(tmp_path, "x: f32[3, 8]", body, "torch", scale=0.5).build()
    operator.agrees().agrees(scale=3.0, error=1e-5)


def test_autograd_passes_through_them(tmp_path):
    body = "x = x.clone().requires_grad_();spectrum = torch.fft.rfft(x);"
    body += "return torch.autograd.grad((torch.fft.irfft(spectrum * spectrum) * w).sum(), x)[0]"
    Operator(tmp_path, "x: f32[3, 8], w: f32[8]", body, "torch").build().agrees(error=1e-5)
