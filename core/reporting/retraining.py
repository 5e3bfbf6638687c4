"""What a retrain changed, generator by generator."""

from collections.abc import Iterator

from core.models.gate import PairedScores
from core.stats.rates import rate
from core.wording import counted


def before_and_after(scores: PairedScores, challenger: str, champion: str) -> Iterator[str]:
    """Each generator's recall under both models, then what it costs in false positives."""
    yield f"Before ({champion}) and after ({challenger}), on images that neither was trained on:"
    rows = [
        (f"Recall on {name or 'fakes with no generator'}", scores.fake & (scores.generator == name))
        for name in sorted(set(scores.generator[scores.fake].tolist()), key=lambda name: name or "")
    ]
    for title, among in [*rows, ("False-positive rate", ~scores.fake)]:
        after, before = (rate(flagged, scores.groups, among).brief for flagged in scores.flagged)
        yield f"  {title}, {counted(int(among.sum()), 'image')}: {before} before, {after} after."
