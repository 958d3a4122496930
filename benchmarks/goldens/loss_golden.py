import torch.nn.functional as F


def loss_golden(logits, target):
    return F.cross_entropy(logits, target)
