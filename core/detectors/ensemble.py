"""Joining calibrated members, with weights fitted on validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeFloat, field_validator

from core.detectors import fitting, recipes
from core.detectors.calibration import Calibration
from core.detectors.protocol import (
    Context,
    Detector,
    Example,
    Fitted,
    Flags,
    Floats,
    Output,
    Strict,
    Tensors,
    labels,
)
from core.errors import FauxlensError
from core.features.samples import Sample
from core.progress import say
from core.stats.sampling import balanced_sample


class EnsembleSettings(Strict):
    """The members' recipes, and any settings for them by recipe."""

    members: tuple[str, ...] = Field(default=("auto", "forensic"), min_length=2)
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)

    @field_validator("members")
    @classmethod
    def _distinct(cls, members: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(members)) < len(members) or "ensemble" in members:
            raise ValueError("name each recipe once, and not the ensemble itself")
        return members


SETTINGS = EnsembleSettings


class Member(Strict):
    """A member's record."""

    name: str
    method: str
    config: dict[str, Any]
    calibration: Calibration
    weight: NonNegativeFloat


@dataclass(frozen=True)
class Ensemble:
    """The weighted sum of its members' calibrated log-odds."""

    members: Sequence[tuple[Member, Detector]]

    def score(self, samples: Sequence[Sample], context: Context) -> Output:
        logits, unfamiliar = np.zeros(len(samples)), np.zeros(len(samples), bool)
        parts: dict[str, Floats] = {}
        for member, detector in self.members:
            output = detector.score(samples, context)
            parts[member.name] = member.calibration.log_odds(output.logits)
            parts |= {f"{member.name}: {name}": values for name, values in output.members.items()}
            logits += member.weight * parts[member.name]
            if output.unfamiliar is not None:
                unfamiliar |= output.unfamiliar
        return Output(logits, unfamiliar, parts)

    def state(self) -> tuple[dict[str, Any], Tensors]:
        tensors = {
            f"{member.name}/{name}": array
            for member, detector in self.members
            for name, array in detector.state()[1].items()
        }
        return {"members": [member.model_dump(mode="json") for member, _ in self.members]}, tensors


def fit(
    settings: EnsembleSettings, train: Sequence[Example], val: Sequence[Example], context: Context
) -> Fitted:
    """Fit and calibrate each member, then weigh them. The history is the first member's."""
    if unknown := settings.settings.keys() - set(settings.members):
        raise FauxlensError(f"The ensemble has settings for {min(unknown)}, which is not among its members.")
    for name in settings.members:
        recipes.recipe(name)  # a misspelt name fails before any member has trained
    chosen = [fitting.for_examples(name, train) for name in settings.members]
    trained = [
        fitting.fit_calibrated(
            recipe, _share(name, train, context), val, context, settings.settings.get(name)
        )
        for name, recipe in zip(settings.members, chosen, strict=True)
    ]
    odds = np.column_stack([t.calibration.log_odds(t.val_logits) for t in trained])
    members, unseen = [], []
    for name, recipe, weight, result in zip(
        settings.members, chosen, weigh(odds, labels(val)), trained, strict=True
    ):
        say(f"{name} has the weight {weight:.2f}.")
        detector, logits = result.fitted.detector, result.fitted.out_of_fold
        member = Member(
            name=name,
            method=recipes.recipe(recipe).method,
            config=detector.state()[0],
            calibration=result.calibration,
            weight=weight,
        )
        members.append((member, detector))
        if logits is not None and len(logits) == len(train):
            unseen.append(weight * result.calibration.log_odds(logits))
    out_of_fold = np.sum(unseen, axis=0) if len(unseen) == len(members) else None
    return Fitted(Ensemble(members), out_of_fold, trained[0].fitted.history)


def _share(name: str, train: Sequence[Example], context: Context) -> list[Example]:
    """As many examples as a member's recipe takes, in their order. The rarer class is thinned last."""
    order = np.random.default_rng(context.seed).permutation(len(train))
    drawn = order[balanced_sample(labels(train)[order], recipes.recipe(name).max_images)]
    return [train[i] for i in np.sort(drawn)]


def weigh(odds: Floats, fake: Flags) -> Floats:
    """Logistic weights for the columns of `odds`. None is negative, and they sum to 1.

    A unit Gaussian prior around the plain average keeps a small validation set from deciding too much.
    """
    from scipy.optimize import minimize

    even = np.full(odds.shape[1], 1 / odds.shape[1])

    def loss(values: Floats) -> float:
        logits = odds @ values[1:] + values[0]
        return float(np.sum(np.logaddexp(0, logits) - fake * logits) + np.sum((values[1:] - even) ** 2) / 2)

    weights: Floats = minimize(loss, np.r_[0, even], bounds=[(None, None)] + [(0, None)] * len(even)).x[1:]
    return weights / weights.sum() if weights.any() else even


def restore(config: dict[str, Any], tensors: Tensors) -> Ensemble:
    """Rebuild each member from its own part of the state."""
    members = []
    for member in map(Member.model_validate, config["members"]):
        prefix = f"{member.name}/"
        own = {name.removeprefix(prefix): array for name, array in tensors.items() if name.startswith(prefix)}
        members.append((member, recipes.method(member.method).restore(member.config, own)))
    return Ensemble(members)
