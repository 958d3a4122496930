import torch


def layer_norm_backward_golden(
    x: torch.Tensor, gamma: torch.Tensor, beta: torch.Tensor, dy: torch.Tensor, eps: float = 1e-5
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    wide = x.float()
    centred = wide - wide.mean(-1, keepdim=True)
    rstd = torch.rsqrt(centred.square().mean(-1, keepdim=True) + eps)
    unit = centred * rstd
    y = (unit * gamma + beta).to(x.dtype)

    grad = dy.float()
    scaled = grad * gamma
    projection = (scaled * unit).mean(-1, keepdim=True)
    dx = ((scaled - scaled.mean(-1, keepdim=True) - unit * projection) * rstd).to(x.dtype)

    dgamma = (grad * unit).sum(0)
    dbeta = grad.sum(0)
    return y, dx, dgamma, dbeta
