"""Giving stored scores another calibration or threshold, without running the detector."""

import numpy as np
from sqlalchemy import Connection, bindparam, select, update

from core.detectors.calibration import Calibration, calibrate
from core.errors import FauxlensError
from core.manifest.tables.models import Prediction
from core.models.evaluation_set import EvaluationSet
from core.models.model import unsure_band


def fit_calibration(name: str, val: EvaluationSet) -> Calibration:
    """From a model's scores of the validation images."""
    if val.fake.all() or not val.fake.any():
        raise FauxlensError(f"Calibration needs real and fake validation images that {name} has scored.")
    if val.logit[val.fake].mean() <= val.logit[~val.fake].mean():
        raise FauxlensError(
            f"{name} cannot be calibrated, because it scores fakes no higher than real images. "
            "Check that it returns the probability of fake, not of real."
        )
    return calibrate(val.logit, val.fake)


def recalibrate(connection: Connection, model_id: int, calibration: Calibration) -> None:
    """Compute a model's stored probabilities again from its stored log-odds."""
    own = Prediction.model_id == model_id
    rows = connection.execute(select(Prediction.picture_id, Prediction.logit).where(own)).all()
    probabilities = calibration.probability(np.array([row.logit for row in rows])).tolist()
    values = [{"picture": row[0], "probability": p} for row, p in zip(rows, probabilities, strict=True)]
    connection.execute(update(Prediction).where(own, Prediction.picture_id == bindparam("picture")), values)


def mark_unsure(connection: Connection, model_id: int, threshold: float) -> None:
    """Set which of a model's stored predictions are unsure under this threshold."""
    low, high = unsure_band(threshold)
    unsure = Prediction.unfamiliar | ((Prediction.probability > low) & (Prediction.probability < high))
    changed = (Prediction.model_id == model_id) & (Prediction.unsure != unsure)
    connection.execute(update(Prediction).where(changed).values(unsure=unsure))
