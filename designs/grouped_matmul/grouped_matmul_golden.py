import torch


def grouped_matmul_golden(
    x: torch.Tensor, weights: torch.Tensor, group_list: torch.Tensor
) -> torch.Tensor:
    y = x.new_zeros(x.shape[0], weights.shape[2])
    start = 0
    for expert in range(weights.shape[0]):
        end = int(group_list[expert])
        y[start:end] = x[start:end].float() @ weights[expert].float()
        start = end
    return y


def _make_inputs() -> list[tuple[str, list[torch.Tensor], dict]]:
    x, weights = torch.randn(500, 256).bfloat16(), (torch.randn(8, 256, 512) / 16).bfloat16()
    ends = [0, 0, 300, 301, 301, 420, 499, 500], [*range(60, 481, 60)]
    return [(f"{each}", [x, weights, torch.tensor(each)], {}) for each in ends]
