import torch.nn.functional as F


def causal_attention_golden(q, k, v, is_causal=True):
    return F.scaled_dot_product_attention(q, k, v, is_causal=is_causal)
