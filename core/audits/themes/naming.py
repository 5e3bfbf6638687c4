"""Naming a set of images with the phrases of a vocabulary that fit them better than they fit the rest."""

from pathlib import Path

import numpy as np

from core.features.text import text_embedding
from core.stats.estimate import Array

VOCABULARY = Path(__file__).with_name("vocabulary.txt")
MOST_PHRASES = 2
CLEAR_LEAD = 0.02  # a cosine; sets of one subject lead by about 0.05, and sets of many subjects by 0.01


def describe(vectors: Array, inside: Array) -> str:
    """The phrases that fit the images inside well, and better than they fit those outside."""
    phrases = [line for line in VOCABULARY.read_text("utf-8").splitlines() if line and line[0] != "#"]
    texts = np.stack([text_embedding(phrase) for phrase in phrases])
    fit = texts @ vectors[inside].mean(axis=0)
    lead = fit - texts @ vectors[~inside].mean(axis=0)
    first, *others = np.argsort(-(fit + lead))[:MOST_PHRASES]
    name = ", ".join(phrases[index] for index in (first, *(i for i in others if lead[i] >= lead[first] / 2)))
    return name if lead[first] >= CLEAR_LEAD else f"mixed subjects, such as {name}"
