"""Muon (Jordan and others, 2024): momentum with its singular values evened out, so that every direction learns at once.

Torch's own takes no convolutions, and computes in bf16 also where that is emulated.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_POLYNOMIAL, _ITERATIONS = (3.4445, -4.775, 2.0315), 5


class Muon(torch.optim.Optimizer):
    """`lr` and `weight_decay` mean about what they do in AdamW."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})
        self._momenta = [torch.zeros_like(weight) for weight in self.param_groups[0]["params"]]

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        [group] = self.param_groups
        for weight, momentum in zip(group["params"], self._momenta, strict=True):
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            update, matrix = _as_matrix(weight.grad.lerp_(momentum, _MOMENTUM)), _as_matrix(weight)
            size = 0.2 * max(matrix.shape) ** 0.5 * group["lr"]
            decay = 1 - group["lr"] * group["weight_decay"]
            matrix.addmm_(_inverse_root(update @ update.T), update, beta=decay, alpha=-size)


def _as_matrix(weight: Tensor) -> Tensor:
    """A view. Convolutions are stored channels last."""
    return weight.movedim(1, -1).view(len(weight), -1)


def _inverse_root(gram: Tensor) -> Tensor:
    """Newton-Schulz steps, on the small Gram matrix and not on the wide update."""
    first, second, third = _POLYNOMIAL
    total, identity = gram.trace() + 1e-20, torch.eye(len(gram), device=gram.device)
    gram, root = gram / total, identity / total.sqrt()
    for _ in range(_ITERATIONS):
        factor = torch.addmm(gram, gram, gram, beta=second, alpha=third).add_(identity, alpha=first)
        root, gram = factor @ root, factor @ gram @ factor
    return root
