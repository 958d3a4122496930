import torch


def sampling_golden(logits, k=50, p=0.9):
    threshold = logits.topk(k).values[:, -1:]
    logits = logits.masked_fill(logits < threshold, -torch.inf)
    ordered, order = logits.sort(descending=True)
    probs = ordered.softmax(-1)
    is_dropped = probs.cumsum(-1) - probs > p
    return logits.masked_fill(is_dropped.scatter(1, order, is_dropped), -torch.inf)
