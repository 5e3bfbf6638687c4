"""Whether new images differ from validation images, given their scores and embeddings."""

from dataclasses import dataclass

import numpy as np

from core.stats.estimate import Array
from core.stats.mixture import mixture_test, score_ranges

LEVEL = 0.004
"""Of each of the two tests. With the 1% of the budget's test, false alarms stay under 2% of days."""
MIN_NEW = 30
MIN_KNOWN = 20
"""Of each class. With fewer images than these, the bootstrap cannot be relied on."""


@dataclass(frozen=True)
class Observed:
    """Independent images. An image without an embedding has a row of NaN."""

    scores: Array
    embeddings: Array


@dataclass(frozen=True)
class Shift:
    p_values: dict[str, float]
    """For `scores` and `embeddings`, where there were enough images to compare them."""
    order: Array
    """The positions of the new images, those that show the difference best first."""

    @property
    def differing(self) -> list[str]:
        return [name for name, p_value in self.p_values.items() if p_value <= LEVEL]


def shift(new: Observed, real: Observed, fake: Observed) -> Shift:
    """Another share of fakes than validation's is no difference."""
    p_values, unusual = {}, np.zeros(len(new.scores))
    if _enough(new.scores, real.scores, fake.scores):
        test = mixture_test(*score_ranges(new.scores, real.scores, fake.scores))
        p_values["scores"], unusual = test.p_value, test.contributions
    rows = [part.embeddings[~np.isnan(part.embeddings[:, 0])] for part in (new, real, fake)]
    if _enough(*rows):
        test = mixture_test(*rows)
        p_values["embeddings"] = test.p_value
        if test.p_value <= LEVEL:
            unusual = np.full(len(new.scores), -np.inf)
            unusual[~np.isnan(new.embeddings[:, 0])] = test.contributions
    return Shift(p_values, np.argsort(-unusual, kind="stable"))


def _enough(new: Array, real: Array, fake: Array) -> bool:
    return len(new) >= MIN_NEW and min(len(real), len(fake)) >= MIN_KNOWN
