import torch


def paged_decode_attention_golden(
    q: torch.Tensor,
    k_cache: torch.Tensor,
    v_cache: torch.Tensor,
    pages: torch.Tensor,
    lengths: torch.Tensor,
) -> torch.Tensor:
    out = torch.zeros_like(q)
    page_size, scale = k_cache.shape[1], q.shape[-1] ** -0.5
    for b in range(q.shape[0]):
        length = int(lengths[b])
        if length == 0:
            continue
        own = pages[b, : (length + page_size - 1) // page_size]
        k = k_cache[own].flatten(0, 1)[:length].float()
        v = v_cache[own].flatten(0, 1)[:length].float()
        weights = torch.softmax(torch.einsum("hgd,thd->hgt", q[b].float(), k) * scale, -1)
        out[b] = torch.einsum("hgt,thd->hgd", weights, v)
    return out


def _make_inputs() -> list[tuple[str, list[torch.Tensor], dict]]:
    cases = []
    for lengths in ([192, 0, 1, 77], [16, 17, 191, 100]):
        q = torch.randn(4, 8, 4, 128).half()
        k_cache, v_cache = torch.randn(2, 48, 16, 8, 128).half()
        pages = torch.randperm(48).int().reshape(4, 12)
        cases.append((f"{lengths}", [q, k_cache, v_cache, pages, torch.tensor(lengths).int()], {}))
    return cases
