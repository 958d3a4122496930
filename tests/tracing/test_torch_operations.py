"""Each golden is traced once, and its graph must give what torch gives at two sizes."""

import pytest
from tracing.golden_kit import Case, op_names

from orchestrator.design.goldens.golden import load_golden

pytest.importorskip("torch")

INPUTS = (
    "x: f32[B, N, 8], y: f32[B, N, 8], w: f32[8, 4], v: f32[8], h: f16[N, 8], b: bf16[N, 8], "
    "i: i32[B, N], l: i64[N], q: i8[N, 8], m: bool[B, N]"
)

ELEMENTWISE = """
x + y * 2 - v / 3, -x, abs(x), 1 - x, 2 / x, x ** 2, x ** 3, 2 ** x, x.abs() ** 0.5, x.square()
x // 0.75, x % 0.75, i // 3, i % 3, i / 2, i ** 2, torch.div(i, 3, rounding_mode="trunc"), x.fmod(2)
x.exp(), x.abs().log(), x.abs().rsqrt(), x.tanh(), torch.atan2(x, y), i.exp(), x.erf(), x.sigmoid()
x.floor(), x.round(), x.round(decimals=1), i.round(), x.sign(), x.frac(), torch.logaddexp(x, y)
x > y, x <= 0, i == 2, i != l, m & (i > 1), m | ~m, m ^ (i > 1), m + m, i << 2, torch.eq(h, 0.5)
torch.logical_not(i), torch.logical_or(x, m[..., None])
x.log().isnan(), (x / 0).isinf(), i.isfinite()
torch.where(x > 0, x, 0), torch.where(m, 1.0, 0.0), x.masked_fill(m[..., None], float("-inf"))
x.clamp(-1, 1), x.clamp(min=0), x.clamp_max(v), torch.max(x, y), x.log().nan_to_num(), q.clip(-7, 7)
torch.add(x, y, alpha=2), x.addcmul(x, y, value=0.5), x.addcdiv(x, y), x.lerp(y, 0.3), x.xlogy(y)
h + x, h * 0.1, h + 1e-3, h + q, q + q, i + l, q * 0.5, b + b, b / 3, b * x.sum(), h * v.double()
b.float(), x.bfloat16(), x.to(torch.float16), x.to(h)
h.type_as(x), (x * 9).int(), x.bool(), m.byte()
x.view(torch.int32) >> 23, x.clone().contiguous().detach().cpu(), x.type(torch.float16), x.data
F.relu(x), F.gelu(x), F.gelu(b, approximate="tanh")
F.silu(h), F.mish(x), F.softplus(x, 2), F.elu(x)
F.leaky_relu(x, 0.1), F.hardswish(x), F.hardsigmoid(x)
F.relu6(x), F.logsigmoid(x), F.glu(x), F.selu(x)
F.softsign(x), F.prelu(h, v[:1].half()), F.threshold(x, 0.1, 2), F.dropout(x, 0.5, False), x.logit()
"""

REDUCTIONS = """
x.sum(), x.sum(0), x.sum(-1, keepdim=True), x.sum((0, 2))
h.sum(dtype=torch.float32), m.sum(), i.sum(1)
x.max(), *x.max(1), *x.min(-1, keepdim=True)
x.amax((1, 2)), x.argmax(), x.argmin(1), *x.aminmax(dim=1)
x.mean(), x.mean(1), b.mean(-1), x.var(1)
x.std(-1, unbiased=False), *torch.var_mean(x, 1, correction=0)
x.prod(-1), m.any(), m.all(1), i.count_nonzero(), x.log().nansum(1), x.logsumexp(1), x.var(False)
x.norm(), x.norm(dim=-1, p=1), torch.linalg.norm(x, dim=1), F.normalize(x, dim=1), torch.dist(x, y)
*x.median(1), x.median(), *x.log().median(-1, True), *q.median(0)[:1]
*x.cummax(2), *q.cummin(1), *x.kthvalue(2, 1), torch.isin(i, l), torch.bucketize(x, v.sort()[0])
torch.cdist(x, y), x.masked_select(v > 0).mean(), w.fill_diagonal_(0), x * torch.equal(x, y)
x.softmax(1), F.softmax(h, -1, dtype=torch.float32), F.log_softmax(x, -1), F.cosine_similarity(x, y)
x.cumsum(1), m.cumsum(0), x.cumprod(-1)
*x.sort(descending=True), *x.topk(2, 1), x.argsort(1), x.diff()
"""

LAYERS = """
x @ w, x @ y.mT, torch.bmm(x.transpose(1, 2), y), x @ v, v @ v, h.mm(h.t()), torch.outer(v, l)
F.linear(x, w.T), F.linear(b, w.T.bfloat16(), v[:4].bfloat16()), torch.addmm(v[:4], x[0], w, beta=2)
torch.einsum("bnk,bmk->bnm", x, y), torch.tensordot(x, w, 1)
torch.baddbmm(x, x @ y.mT, y, alpha=0.5)
F.layer_norm(x, (8,), v, v), F.layer_norm(x, x.shape[1:])
F.rms_norm(b, [8], b[0], 1e-6), F.rms_norm(h, [8])
F.group_norm(x.mT, 2, v, v), F.instance_norm(x)
torch.native_group_norm(x.mT.contiguous(), v, v, x.shape[0], 8, x.shape[1], 2, 1e-5)[2]
torch.histc(x, 5, -1, 1.5), torch.histc(x, 4), torch.histc(x * 0, 3)
F.batch_norm(x.mT, v, v * v), F.batch_norm(x, None, None, training=True)
F.scaled_dot_product_attention(x, y, y)
F.scaled_dot_product_attention(x, y, x, is_causal=True, scale=2)
F.scaled_dot_product_attention(x, y, y, m[..., None] & m[:, None])
F.embedding(i, w), F.one_hot(l, 5)
F.cross_entropy(x[0], l), F.cross_entropy(x[0], l, v.abs(), ignore_index=1, label_smoothing=0.1)
F.cross_entropy(x.mT, i.long(), reduction="none")
F.cross_entropy(x, y.softmax(1)), F.nll_loss(h, l)
F.mse_loss(x, y), F.l1_loss(x, y), F.smooth_l1_loss(x, y), F.kl_div(x, y.abs(), reduction="sum")
F.binary_cross_entropy_with_logits(x, y.sigmoid()), F.huber_loss(x, y, delta=0.5)
F.conv1d(x.mT, w.T.reshape(2, 8, 2), v[:2], padding=1)
F.conv1d(x.mT, w[:, None], groups=8, padding=3)
F.conv2d(x[:, None], w.reshape(4, 1, 2, 4), stride=2)
F.conv1d(x.mT, w.view(4, 4, 2), groups=2, dilation=2)
F.max_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 2), F.avg_pool1d(x, 3, 1, 1, count_include_pad=False)
F.adaptive_avg_pool2d(x, (1, 3)), F.adaptive_avg_pool1d(x.mT, 4), x.unfold(2, 3, 2)
F.interpolate(x, scale_factor=2), F.interpolate(x, size=5, mode="linear")
F.pixel_shuffle(x.permute(2, 0, 1), 2)
"""

LAYOUT = """
x.permute(2, 0, 1), x.movedim(0, -1), x.swapaxes(0, 1)
x.view(-1, 8), x.transpose(0, 1).reshape(-1, 8)
x.reshape(*x.shape[:2], 2, 4), x.view(x.size(0), -1)
x.flatten(1), x.unflatten(-1, (2, -1)), x.view_as(y)
x[None], x.unsqueeze(-1).squeeze(-1), v.expand(len(x), -1)
v.expand_as(x), x.view(x.shape[:-1] + (2, 4))
x[0], x[-1], x[:, 1:], x[..., :-1], x[..., 1::2], x[:, ::2], x[1, 2, 3], x[:, : x.shape[1] // 2]
x.narrow(1, 1, 2), x.select(2, -1), x.flip(1, 2)
x.roll(3, -1), x.diagonal(0, 1, 2)[:, :1], w.diag()
*x.chunk(2, -1), *x.split(3, -1), *x.split([2, 6], 2)
*w.unbind(1), *x.chunk(2, 1), *v.tensor_split(3)
torch.cat([x, y], 1), torch.cat((h, w.T)), torch.stack([x, y], -1)
torch.vstack([v, h]), torch.hstack([h, h])
x.repeat_interleave(2, dim=1), h.repeat(2, 1, 3), h.tile(2), *torch.broadcast_tensors(x, v)
F.pad(x, (1, 2)), F.pad(x, (0, -1, 2, 0), value=-1)
F.pad(x, (2, 1), "reflect"), F.pad(x, (1, 1), "replicate")
w[i], w[i - 4], x[..., l], w[l, l], x[:, [0, 2]], x[i, :, i], x[0, :, l], h[torch.arange(len(l)), l]
x.gather(2, i[..., None].long()), w.index_select(1, l)
x.take_along_dim(l[None, :, None], 2), w.take(l)
x.scatter(2, i[..., None].long(), 1.0)
x.scatter_add(2, x.argsort()[..., :3], y), w.index_fill(0, l, 1)
w.T.index_add(0, l, x[0], alpha=2), w.T.scatter_reduce(0, l[:, None].expand(-1, 8), x[0], "mean")
"""

MAKING = """
torch.zeros(x.shape) + x, torch.ones(len(x), 2, dtype=torch.int32)
torch.full_like(h, 3), x.new_zeros(3)
torch.full((2, x.size(1)), -math.inf)
torch.arange(x.shape[1], device=x.device), torch.arange(0, 1, 0.25)
torch.eye(x.shape[1]), torch.ones(len(l), len(l)).tril(), torch.triu(x, 1), torch.linspace(-1, 1, 8)
x * torch.tensor([1, -1] * 4), x * torch.tensor(0.5)
torch.tensor([len(x), 2]), torch.as_tensor(x.numel())
x / math.sqrt(x.shape[1]), x * x.shape[1] ** -0.5
x / x.numel(), i * len(x), len(x) - x, x / x.shape.numel()
x / float(x.max()), x * x.sum().item(), h / max(x.std().item(), 1e-6), x.clamp(max=x.mean().item())
*torch.meshgrid(v, l.float(), indexing="ij"), torch.diag_embed(v), torch.full((2,), x.max())
"""

STATEMENTS = {
    "slice assignment": """
        out = torch.empty_like(x)
        out[..., 0::2], out[..., 1::2] = -x[..., 1::2], x[..., ::2]
        out[:, 0] = 7
        out[1:, :, 2] *= len(x)
        return out""",
    "views see writes": """
        z = x.clone()
        first, flat, copied = z[0], z.view(-1), z.transpose(0, 1).reshape(-1)
        first.mul_(2).add_(v, alpha=3)
        z[1][2].copy_(v)
        z.mT[:, 3].zero_()
        flat[5] = 9
        copied += 1
        z.chunk(2, -1)[1].clamp_(min=0)
        return z, first, flat, copied""",
    "in place": """
        h += v
        torch.exp(h, out=h)
        x.masked_fill_(m.clone().unsqueeze_(-1), 1).sigmoid_()
        F.silu(y, inplace=True)
        F.leaky_relu_(y)
        i &= 1
        w = w.clone()
        same = w.float()
        same.t_().neg_()
        return h, x, y, i, m, w""",
    "masked and indexed assignment": """
        x[m] = 0
        y[y > 1] = -math.inf
        h[torch.arange(len(l)), l] -= 1
        w[[1, 3]] = 0
        return x, y, h, w, torch.zeros(4, 8).index_put_((i,), x, accumulate=True)""",
    "layers": """
        linear, norm = torch.nn.Linear(8, 4, bias=False), torch.nn.LayerNorm(8)
        with torch.no_grad():
            linear.weight.copy_(w.T)
        norm.weight = torch.nn.Parameter(v)
        norm.bias.data = v
        return linear(norm(x)), torch.nn.CrossEntropyLoss()(x[0], l)""",
    "autograd": """
        a, g = x.detach().requires_grad_(), v.clone().requires_grad_()
        out = F.gelu(F.layer_norm(a, (8,), g)).softmax(-1)[..., 1:] @ w[1:]
        out.square().mean().backward()
        return out.detach(), a.grad, g.grad""",
    "asking about types": """
        assert isinstance(x, torch.Tensor) and x.dim() == 3 and h.dtype == torch.float16
        assert x.shape == y.shape and x.is_contiguous() and x.is_floating_point()
        print(f"{x.shape} {x.max():.3f}")
        return h.clamp(min=torch.finfo(h.dtype).eps), sum(row for row in w)""",
}


@pytest.mark.parametrize(
    "line",
    [
        line
        for group in (ELEMENTWISE, REDUCTIONS, LAYERS, LAYOUT, MAKING)
        for line in group.strip().splitlines()
    ],
)
def test_expressions(tmp_path, line):
    Case(tmp_path, INPUTS, line, "torch").check()


@pytest.mark.parametrize("name", STATEMENTS)
def test_statements(tmp_path, name):
    Case(tmp_path, INPUTS, STATEMENTS[name], "torch").check()


def test_linear_and_softmax_keep_their_natural_form(tmp_path):
    computation = Case(tmp_path, INPUTS, "F.linear(x, w.t()).softmax(-1)", "torch").check()
    assert op_names(computation) == ["matmul", "amax", "sub", "exp", "sum", "div"]
    assert not computation.guards


@pytest.mark.parametrize(
    "body",
    [
        "F.layer_norm(x, [8], eps=k), F.rms_norm(x, [8], eps=k * 2), F.group_norm(x.mT, 2, eps=k)",
        "torch.nn.LayerNorm(8, eps=k)(x), F.normalize(x, eps=k * 9), x.add(x, alpha=k)",
        "k**x, x % k, x > k, F.cross_entropy(x[0], l, label_smoothing=k)",
        "F.scaled_dot_product_attention(x, x, x, scale=k)",
        "torch.tensor(k) * x, torch.full_like(x, k), x.clamp(-k, k), F.leaky_relu(x, k)",
        "h * k, h * x.new_tensor(k)",
        "x.mul_(1 - k), x.masked_fill(x > 0, k), torch.where(x > 0, k, x), F.softplus(x, k), k / x",
    ],
)
def test_floats_stay_arguments(tmp_path, body):
    sizes = {"B": 2, "N": 3}
    Case(tmp_path, INPUTS, body, "torch", k=0.125).check(sizes, sizes | {"k": 0.75})


def test_constants_at_the_top_of_the_file(tmp_path):
    footer = "SIGNS = torch.tensor([1.0, -1.0] * 4)"
    Case(tmp_path, INPUTS, "x * SIGNS[None], SIGNS[l], SIGNS.view(2, 4)", "torch", footer).check()


def test_a_golden_that_picks_an_npu(tmp_path):
    footer = """
        try:
            import torch_npu
        except ImportError as error:
            raise RuntimeError("torch_npu is required") from error

        def _get_device():
            if not (hasattr(torch, "npu") and torch.npu.is_available()):
                raise RuntimeError("no NPU")
            torch_npu.npu.set_device(1)
            return torch.device(f"npu:{torch.npu.current_device()}")

        def _make_inputs(device):
            return [torch.ones(2, 8, dtype=torch.bfloat16, device=device)], {}
        """
    body = "(x.to(_get_device()).npu() + torch.ones(8, device='npu:0')).cpu()"
    case = Case(tmp_path, "x: bf16[B, 8]", body, "torch", footer)
    case.check()
    assert load_golden(case.path).make_inputs()[0].arguments["x"].dtype.name == "bfloat16"


@pytest.mark.parametrize("question", ["x.device.type == 'npu'", "x.is_npu"])
def test_a_golden_with_a_path_for_each_device_takes_the_cpus(tmp_path, question):
    body = f"assert {question}\nif not {question}:\n    raise ValueError\n"
    body += f"return x[:1] if {question} else x + 1"
    assert Case(tmp_path, "x: f32[3]", body, "torch").check({}).outputs[0].shape == (3,)


def test_what_a_goldens_own_object_says_of_an_npu_stays(tmp_path):
    body = (
        "import types\nown = types.SimpleNamespace(npu=2, cpu=5, type='npu')\nown.is_npu = True\n"
    )
    body += "device = x.npu().device\n"
    body += (
        "return x[: own.npu] if own.is_npu and own.type == 'npu' and device.type != 'npu' else x"
    )
    assert Case(tmp_path, "x: f32[3]", body, "torch").check({}).outputs[0].shape == (2,)
