"""Turning a detector's raw scores into probabilities."""

import numpy as np
from pydantic import Field

from core.detectors.protocol import Flags, Floats, Strict


class Calibration(Strict):
    """Platt scaling. The slope is positive, so calibrating never changes a ranking."""

    slope: float = Field(default=1.0, gt=0)
    intercept: float = 0.0

    def log_odds(self, logits: Floats) -> Floats:
        """Calibrated log-odds of fake."""
        return self.slope * logits + self.intercept

    def probability(self, logits: Floats) -> Floats:
        """Calibrated probability of fake."""
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(-self.log_odds(logits))))


def calibrate(logits: Floats, fake: Flags) -> Calibration:
    """Fit on scores of images that the detector was not trained on.

    Platt's smoothed targets keep a small, perfectly separated set from claiming certainty.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    fakes, reals = fake.sum(), (~fake).sum()
    target = np.where(fake, (fakes + 1) / (fakes + 2), 1 / (reals + 2))
    centre, spread = logits.mean(), logits.std() or 1.0
    design = np.column_stack([(logits - centre) / spread, np.ones(len(logits))])

    def loss(weights: Floats) -> tuple[float, Floats]:
        odds = design @ weights
        gradient = design.T @ (expit(odds) - target) / len(odds)
        return float(np.mean(np.logaddexp(0, odds) - target * odds)), gradient

    bounds = [(1e-3, None), (None, None)]
    slope, intercept = minimize(loss, np.array([1.0, 0.0]), jac=True, bounds=bounds, tol=1e-12).x
    return Calibration(slope=slope / spread, intercept=intercept - slope * centre / spread)
