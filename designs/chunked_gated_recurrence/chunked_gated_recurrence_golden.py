import torch

CHUNK = 64


def chunked_gated_recurrence_golden(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, gate: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    out = torch.empty_like(v)
    state = q.new_zeros(q.shape[0], q.shape[2], v.shape[2])
    for at in range(0, q.shape[1], CHUNK):
        queries, keys, values = (x[:, at : at + CHUNK] for x in (q, k, v))
        rates = -gate[:, at : at + CHUNK].abs()
        decay, whole = rates.cumsum(1)[..., None], rates.sum(1)[:, None, None]
        between = torch.exp((decay - decay.mT).clamp(max=0)).tril()
        out[:, at : at + CHUNK] = (queries * decay.exp()) @ state + (
            queries @ keys.mT * between
        ) @ values
        state = whole.exp() * state + (keys * (whole - decay).exp()).mT @ values
    return out, state
