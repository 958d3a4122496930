import torch


def w4a16_matmul_golden(
    x: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor
) -> torch.Tensor:
    nibbles = torch.stack([packed & 15, packed >> 4], -1).flatten(1)
    groups = (nibbles.half() - 8).unflatten(0, (scales.shape[0], -1))
    weights = (groups * scales[:, None]).flatten(0, 1)
    return (x.float() @ weights.float()).half()
