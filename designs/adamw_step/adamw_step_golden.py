import math

import torch


def adamw_step_golden(
    weight: torch.Tensor,
    grad: torch.Tensor,
    exp_avg: torch.Tensor,
    exp_avg_sq: torch.Tensor,
    step: int = 10,
    lr: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 0.01,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    grad = grad.float()
    new_exp_avg = beta1 * exp_avg + (1 - beta1) * grad
    new_exp_avg_sq = beta2 * exp_avg_sq + (1 - beta2) * grad * grad

    denominator = new_exp_avg_sq.sqrt() / math.sqrt(1 - beta2**step) + eps
    new_weight = weight * (1 - lr * weight_decay)
    new_weight -= lr / (1 - beta1**step) * new_exp_avg / denominator
    return new_weight, new_exp_avg, new_exp_avg_sq
