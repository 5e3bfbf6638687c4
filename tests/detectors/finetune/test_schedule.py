import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from core.detectors import recipes
from core.detectors.finetune import schedule
from core.detectors.finetune.optimiser import orthogonalised


def history(scores):
    return [{"epoch": i + 1, "val_f1": s, "val_accuracy": s} for i, s in enumerate(scores)]


@given(st.lists(st.integers(1, 6), min_size=3, max_size=14))
def test_resnet50_rates_follow_torchs_plateau_scheduler(scores):
    settings = recipes.configure("resnet50")[1]
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=5e-4)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, "max", factor=0.5, patience=1, eps=0)
    for done, score in enumerate(scores, 1):
        plateau.step(score)
        if done == 3:
            optimiser.add_param_group({"params": [torch.zeros(1)], "lr": 1e-5})
            plateau.min_lrs.append(0)
        expected = [*(group["lr"] for group in optimiser.param_groups), 0][:2]
        assert schedule.rates(settings, history(scores[:done]), 0.5) == pytest.approx(expected)


def test_resnet18_steps_its_head_then_trains_everything_at_one_rate():
    settings = recipes.configure("resnet18")[1]
    rates = [schedule.rates(settings, history([1] * done), 0) for done in range(5)]
    assert rates == [(1e-3, 0), (5e-4, 0), (2.5e-4, 0), (1e-5, 1e-5), (1e-5, 1e-5)]


def test_patience_counts_only_epochs_of_the_second_stage():
    settings = recipes.configure("resnet18")[1]
    assert [schedule.finished(settings, history([9, 1, 1, 1, 1][:n])) for n in range(6)] == [False] * 5 + [
        True
    ]


@pytest.mark.parametrize("shape", [(16, 80), (80, 16)])
def test_muons_update_is_near_the_polar_factor(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.allclose(left.T @ orthogonalised(matrix) @ right.T, torch.eye(16), atol=0.35)
