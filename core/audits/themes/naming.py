"""Naming a set of images with the phrases of a vocabulary that fit them better than they fit the rest."""

from pathlib import Path

import numpy as np
from scipy.special import softmax

from core.features.text import text_embedding
from core.stats.estimate import Array

VOCABULARY = Path(__file__).with_name("vocabulary.txt")
LOGIT_SCALE = 100  # CLIP's own, from cosines to a choice among texts
MOST_PHRASES = 3
RUNNER_UP = 0.4  # a further phrase needs this share of the first one's lead
CLEAR_LEAD = 0.15  # below this, no phrase fits much of the theme


def describe(vectors: Array, inside: Array) -> str:
    """The phrases that CLIP chooses more often inside than outside, the best first."""
    phrases = [line for line in VOCABULARY.read_text("utf-8").splitlines() if line and line[0] != "#"]
    chosen = softmax(LOGIT_SCALE * vectors @ np.stack([text_embedding(text) for text in phrases]).T, axis=1)
    lead = chosen[inside].mean(axis=0) - chosen[~inside].mean(axis=0)
    best = np.argsort(-lead)[:MOST_PHRASES]
    name = ", ".join(phrases[index] for index in best if lead[index] >= RUNNER_UP * lead.max())
    return name if lead.max() >= CLEAR_LEAD else f"mixed subjects, such as {name}"
