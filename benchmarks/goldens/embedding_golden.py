import torch.nn.functional as F


def embedding_golden(table, ids):
    return F.embedding(ids, table)
