"""What a file declares about itself, and the words that sets use for it."""

from typing import NamedTuple


class Declared(NamedTuple):
    """The fields are columns of `images`."""

    declared_label: str | None = None
    declared_split: str | None = None
    generator: str | None = None
    source: str | None = None
    category: str | None = None
    pair: str | None = None
    fold: str | None = None

    def over(self, weaker: "Declared") -> "Declared":
        """These values, with the gaps filled from a weaker declaration.

        An origin that came with the other label does not carry over, and a real image has no generator.
        """
        label = self.declared_label or weaker.declared_label
        if weaker.declared_label not in (None, label):
            weaker = weaker._replace(generator=None, source=None)
        merged = Declared(*(mine or theirs for mine, theirs in zip(self, weaker, strict=True)))
        return merged._replace(generator=None) if label == "real" else merged


LABEL_WORDS = {
    **dict.fromkeys(("real", "reals", "0_real", "real_images", "nature", "authentic"), "real"),
    **dict.fromkeys(
        ("fake", "fakes", "1_fake", "fake_images", "ai", "ai_generated", "generated", "synthetic"), "fake"
    ),
}
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def word(text: str) -> str:
    """A name with letter case and spacing ironed out."""
    return "_".join(text.lower().replace("-", " ").split())
