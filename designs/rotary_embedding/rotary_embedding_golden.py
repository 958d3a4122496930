import torch


def rotate_half(x: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, dim=-1)
    return torch.cat([-second, first], dim=-1)


def rotary_embedding_golden(
    query: torch.Tensor, key: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    cos, sin = cos[:, None], sin[:, None]  # [S, 1, 128]: all heads share the angles
    q = query.float()
    query_out = (q * cos + rotate_half(q) * sin).to(query.dtype)
    k = key.float()
    key_out = (k * cos + rotate_half(k) * sin).to(key.dtype)
    return query_out, key_out
