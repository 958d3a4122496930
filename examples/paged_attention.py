"""Decoding attention over a paged key-value cache, with grouped heads and a running softmax.

The sequence lengths and the page table are data: they set the kernel's trip counts and offsets.
"""

import numpy as np

import pypto
from pypto import DT_FP16, DT_FP32, DT_INT32, DYNAMIC, STATIC

Heads = pypto.Tensor([DYNAMIC, STATIC, STATIC], DT_FP16)  # batch, query heads, width
Cache = pypto.Tensor([DYNAMIC, STATIC, STATIC, STATIC], DT_FP16)  # pages, page size, heads, width


@pypto.jit
def paged_attention(
    query: Heads,
    keys: Cache,
    values: Cache,
    page_table: pypto.Tensor([DYNAMIC, DYNAMIC], DT_INT32),
    lengths: pypto.Tensor([DYNAMIC], DT_INT32),
    out: Heads,
):
    batch, heads, width = query.shape
    pages, page_size, cache_heads, _ = keys.shape
    group = heads // cache_heads
    cache_rows = [pages * page_size, cache_heads * width]
    keys = pypto.reshape(keys, cache_rows, inplace=True)
    values = pypto.reshape(values, cache_rows, inplace=True)

    for sequence in pypto.loop(batch):
        length = lengths[sequence]
        for head in pypto.loop(cache_heads):
            queries = query[sequence, head * group : (head + 1) * group]
            peak = pypto.full([group, 1], -np.inf, DT_FP32)
            total = pypto.zeros(group, 1)
            mixed = pypto.zeros(group, width)
            for page in pypto.loop(pypto.ceildiv(length, page_size)):
                corner = [page_table[sequence, page] * page_size, head * width]
                used = [min(length - page * page_size, page_size), width]
                page_keys = pypto.view(keys, [page_size, width], corner, valid_shape=used)
                page_values = pypto.view(values, [page_size, width], corner, valid_shape=used)

                scores = pypto.matmul(queries, page_keys, DT_FP32, b_trans=True) * width**-0.5
                new_peak = pypto.maximum(peak, pypto.amax(scores, -1, keepdim=True))
                weights = pypto.exp(scores - new_peak)
                decay = pypto.exp(peak - new_peak)
                total = total * decay + pypto.sum(weights, -1, keepdim=True)
                update = pypto.matmul(pypto.cast(weights, DT_FP16), page_values, DT_FP32)
                mixed = mixed * decay + update
                peak = new_peak
            if length > 0:
                mixed = mixed / total
            out[sequence, head * group :] = pypto.cast(mixed, DT_FP16)


def reference(query, keys, values, page_table, lengths):
    out = np.zeros(query.shape)
    group = query.shape[1] // keys.shape[2]
    for sequence, head in np.ndindex(query.shape[:2]):
        k, v = (
            np.concatenate(cache[page_table[sequence]])[: lengths[sequence], head // group]
            for cache in (keys, values)
        )
        weights = np.exp(k.astype(np.float64) @ query[sequence, head] / query.shape[2] ** 0.5)
        out[sequence, head] = weights / weights.sum() @ v
    return out


def main():
    generator = np.random.default_rng(0)
    query = generator.standard_normal((4, 8, 64)).astype(np.float16)
    keys, values = generator.standard_normal((2, 20, 64, 2, 64)).astype(np.float16)
    page_table = generator.permutation(20).astype(np.int32).reshape(4, 5)
    lengths = np.array([300, 1, 0, 128], np.int32)
    out = np.empty_like(query)
    paged_attention(query, keys, values, page_table, lengths, out)
    np.testing.assert_allclose(out, reference(query, keys, values, page_table, lengths), atol=1e-3)
    print("paged_attention agrees with NumPy")


if __name__ == "__main__":
    main()
