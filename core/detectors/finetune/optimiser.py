"""Adam, optionally with Muon (Jordan et al. 2024) for the backbone's weight matrices."""

import torch
from torch import Tensor
from torch.nn import Parameter

from core.detectors.finetune.checkpoint import Weights
from core.detectors.finetune.settings import FinetuneSettings

MOMENTUM = 0.85
# Muon's published quintic: five rounds bring every singular value near 1.
ROUNDS, LINEAR, CUBIC, QUINTIC = 5, 3.4445, -4.7750, 2.0315
MIN_INPUTS = 32  # stems and depthwise convolutions have too few inputs to gain; Adam keeps them
MUON_SHARE = 2.5  # a Muon step changes a matrix by this many times the rate, relative to its norm


class Optimiser:
    """Steps a head and some backbone layers, each at its own rate.

    torch's own Muon takes no convolutions, and computes in bfloat16 even where that is emulated.
    """

    def __init__(
        self,
        settings: FinetuneSettings,
        head: list[Parameter],
        layers: list[Parameter],
        precision: torch.dtype,
    ) -> None:
        def by_muon(weight: Parameter) -> bool:
            return settings.optimiser == "muon" and weight.ndim in (2, 4) and weight.shape[1] >= MIN_INPUTS

        self.precision = precision
        self.matrices = [weight for weight in layers if by_muon(weight)]
        self.momenta = [torch.zeros_like(weight) for weight in self.matrices]
        self.adam = torch.optim.Adam(
            [{"params": head}, {"params": [weight for weight in layers if not by_muon(weight)]}],
            weight_decay=settings.weight_decay,
            decoupled_weight_decay=settings.optimiser != "adam",
            fused=True,
        )

    @torch.no_grad()
    def step(self, head_rate: float, rate: float) -> None:
        """Apply the gradients, then drop them."""
        self.adam.param_groups[0]["lr"], self.adam.param_groups[1]["lr"] = head_rate, rate
        self.adam.step()
        self.adam.zero_grad()
        for weight, momentum in zip(self.matrices, self.momenta, strict=True):
            if weight.grad is not None:
                ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM).movedim(1, -1)
                update = orthogonalised(ahead.flatten(1).to(self.precision))
                length = MUON_SHARE * rate * weight.norm() / min(update.shape) ** 0.5
                weight.addcmul_(update.reshape(ahead.shape).movedim(-1, 1), -length)
                weight.grad = None

    def state(self) -> dict[str, Weights]:
        """The running averages, for a checkpoint."""
        parts = {str(index): moments for index, moments in self.adam.state_dict()["state"].items()}
        return {**parts, "muon": {str(index): momentum for index, momentum in enumerate(self.momenta)}}

    def load(self, parts: dict[str, Weights]) -> None:
        """Take up a saved state; parts that are not the optimiser's are ignored."""
        for index, momentum in parts.get("muon", {}).items():
            self.momenta[int(index)].copy_(momentum)
        moments = {int(index): part for index, part in parts.items() if index.isdecimal()}
        self.adam.load_state_dict({**self.adam.state_dict(), "state": moments})
        # The fused step walks memory in order, so moments must be laid out as their weights are.
        for weight, state in self.adam.state.items():
            for name in ("exp_avg", "exp_avg_sq"):
                state[name] = torch.empty_like(weight).copy_(state[name])


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular vectors kept and its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC), matrix, beta=LINEAR
        )
    return matrix
