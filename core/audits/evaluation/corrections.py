"""A score before and after review. Correcting only a model's errors flatters it, so both are shown."""

from dataclasses import dataclass

import numpy as np

from core.manifest.database import reading
from core.manifest.labels import labels_at, review_counts
from core.models.evaluation_set import EvaluationSet
from core.stats.estimate import Estimate
from core.stats.ranking import auc
from core.stats.rates import rate, wilson
from core.workspace import Workspace


@dataclass(frozen=True)
class Corrections:
    """A split under the labels that it had before any review."""

    split: str
    accuracy: Estimate
    auc: Estimate
    reviewed: int
    changed: int
    """Images whose label review has changed, given or taken away."""
    helped: int
    """Of those, the ones that the model had wrong before."""
    changed_at_random: Estimate
    """Among the images reviewed as a random sample: the only fair estimate of how many labels are wrong."""

    @property
    def flatters(self) -> bool:
        return self.helped > 0 and not self.changed_at_random.count


def corrections(workspace: Workspace, scored: EvaluationSet) -> list[Corrections]:
    """One for each split that review has touched. `scored` includes the images that lost their label."""
    found = []
    with reading(workspace) as connection:
        before = labels_at(connection, 0)
        labels, decided = scored.label.copy(), np.isin(scored.picture_id, list(before))
        labels[decided] = [before[picture] for picture in scored.picture_id[decided].tolist()]
        for split in dict.fromkeys(scored.split[decided]):
            counts = review_counts(connection, split)
            within = scored.is_("split", split)
            labelled = within & labels.astype(bool)
            then, fake = scored.where(labelled), labels[labelled] == "fake"
            changed = within & (labels != scored.label)
            found.append(
                Corrections(
                    split,
                    rate(then.flagged == fake, then.groups),
                    auc(then.probability, fake, then.groups),
                    reviewed=int((within & decided).sum()),
                    changed=int(changed.sum()),
                    helped=int((changed[labelled] & (then.flagged != fake)).sum()),
                    changed_at_random=wilson(counts.random_changed, counts.random),
                )
            )
    return found
