import torch

try:
    import torch_npu  # noqa: F401
except ImportError as error:
    raise RuntimeError("torch_npu is required") from error


def _get_device():
    return torch.device("npu:0")


def norm_proj_golden(x: torch.Tensor, w: torch.Tensor, eps: float = 1e-6) -> torch.Tensor:
    device = _get_device()
    x, w = x.to(device), w.to(device)
    # --- Module M1: normalise ---
    unit = x.float()
    unit = unit * torch.rsqrt(unit.square().mean(-1, keepdim=True) + eps)  # [B, 256]
    # --- Module M2: project ---
    y = torch.matmul(unit, w.float()).to(x.dtype)  # [B, 128]
    return y


def _make_inputs(device):
    x = torch.randn(7, 256, dtype=torch.bfloat16, device=device)
    w = torch.randn(256, 128, dtype=torch.bfloat16, device=device) * 0.05
    return [("small", (x, w), {"eps": 1e-5})]


def _validate():
    for _, args, kwargs in _make_inputs(_get_device()):
        print(norm_proj_golden(*args, **kwargs).shape)


if __name__ == "__main__":
    _validate()
