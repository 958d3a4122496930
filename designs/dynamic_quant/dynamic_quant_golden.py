import torch


def dynamic_quant_golden(
    x: torch.Tensor, smooth: torch.Tensor | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    smoothed = x.float() if smooth is None else x.float() * smooth
    scale = smoothed.abs().amax(dim=-1).clamp(min=1e-10) / 127
    quantised = torch.round(smoothed / scale.unsqueeze(-1)).clamp(-127, 127).to(torch.int8)
    return quantised, scale
