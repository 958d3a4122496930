import torch


def varlen_causal_attention_golden(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, offsets: torch.Tensor
) -> torch.Tensor:
    out = torch.zeros_like(q)
    for b in range(len(offsets) - 1):
        start, end = int(offsets[b]), int(offsets[b + 1])
        queries, keys, values = (x[start:end].transpose(0, 1).float() for x in (q, k, v))
        scores = queries @ keys.mT * q.shape[-1] ** -0.5
        places = torch.arange(end - start)
        scores = scores.masked_fill(places > places[:, None], float("-inf"))
        out[start:end] = (torch.softmax(scores, -1) @ values).transpose(0, 1)
    return out


def _make_inputs() -> list[tuple[str, list[torch.Tensor], dict]]:
    return [
        (f"{offsets}", [*torch.randn(3, 300, 4, 64).half(), torch.tensor(offsets).int()], {})
        for offsets in ([0, 130, 130, 300], [0, 1, 257, 300])
    ]
