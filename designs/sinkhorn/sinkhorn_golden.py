import torch


def sinkhorn_golden(scores: torch.Tensor, iterations: int = 5, eps: float = 1e-6) -> torch.Tensor:
    kernel = torch.softmax(scores, dim=-1) + eps
    plan = kernel
    for _ in range(iterations):
        plan = plan / (plan.sum(dim=-2, keepdim=True) + eps)
        plan = plan / (plan.sum(dim=-1, keepdim=True) + eps)
    return plan
