import torch
import torch.nn.functional as F


def cross_entropy_golden(
    logits: torch.Tensor, target: torch.Tensor, ignore_index: int = -100
) -> tuple[torch.Tensor, torch.Tensor]:
    token_loss = F.cross_entropy(
        logits.float(), target, ignore_index=ignore_index, reduction="none"
    )
    counted = (target != ignore_index).float().sum()
    mean_loss = token_loss.sum() / counted.clamp(min=1)
    return token_loss, mean_loss


def _make_inputs(device: torch.device) -> list[tuple[str, list[torch.Tensor], dict]]:
    cases = []
    for tokens, classes in ((64, 1000), (9, 32000)):
        logits = 4 * torch.randn(tokens, classes, dtype=torch.float16, device=device)
        target = torch.randint(classes, (tokens,), device=device)
        target[::4] = -100
        cases.append((f"{classes} classes", [logits, target], {}))
    return cases
