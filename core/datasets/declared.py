"""What a file declares about itself, and the words that sets use for it."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

NO_LABEL = ""
"""As a table row's label: the row withdraws the label that an earlier table gave. An empty cell does not."""


class Declared(NamedTuple):
    """The fields are columns of `images`."""

    declared_label: str | None = None
    declared_split: str | None = None
    generator: str | None = None
    source: str | None = None
    category: str | None = None
    pair: str | None = None
    fold: str | None = None
    pair_scope: str | None = None

    def over(self, weaker: "Declared") -> "Declared":
        """These values, with the gaps filled from a weaker declaration.

        An origin that came with the other label does not carry over, and a real image has no generator.
        """
        label = self.declared_label or weaker.declared_label
        if weaker.declared_label not in (None, label):
            weaker = weaker._replace(generator=None, source=None)
        merged = Declared(*(mine or theirs for mine, theirs in zip(self, weaker, strict=True)))
        return merged._replace(generator=None) if label == "real" else merged


class UnlabelledFolder(Declared):
    """A place whose `source` is the name of a folder with no label. For fakes, it names the generator."""

    def of_fakes(self) -> Declared:
        return Declared(*self)._replace(generator=self.source, source=None)


class Remembered(NamedTuple):
    """What the manifest holds for a file. `from_table` has a bit for each field that a table gave."""

    declared: Declared = Declared()
    from_table: int = 0

    @property
    def table_row(self) -> Declared:
        return Declared(
            *(value if self.from_table >> bit & 1 else None for bit, value in enumerate(self.declared))
        )

    def columns(self) -> dict[str, object]:
        return {**self.declared._asdict(), "from_table": self.from_table}


@lru_cache(maxsize=4096, typed=True)  # most files of a folder are alike
def redeclare(before: Remembered, place: Declared, row: Declared) -> Remembered:
    """What a file declares now, given its `place` (folders and options) and its table row, if it has one.

    What a table said stays until a row says otherwise. A label or split stays until something replaces it.
    """
    old, table = before.declared, before.table_row
    if row.declared_label == NO_LABEL:
        old, table = old._replace(declared_label=None), table._replace(declared_label=None)
    table = row.over(table)
    if isinstance(place, UnlabelledFolder) and table.declared_label == "fake" and not table.generator:
        place = place.of_fakes()
    now = table.over(place)
    if not now.declared_label and old.declared_label:
        now = row.over(Declared(old.declared_label, None, old.generator, old.source).over(now))
    scope = now.pair and (place.pair_scope or now.pair_scope)
    now = now._replace(declared_split=now.declared_split or old.declared_split, pair_scope=scope)
    return Remembered(now, sum(1 << bit for bit, value in enumerate(table) if value))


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
_LABEL_TOKENS = {**LABEL_WORDS, "human": "real", "genuine": "real", "aigc": "fake", "deepfake": "fake"}
_NEGATIONS = ("not", "non", "no")
_FILLER = re.compile(r"(image|img|photo|picture|pic|face|art|artwork|data|dataset|set)s?|made|v|\d+")
IGNORE, OWN = "ignore", "own"
MEANINGS = ("real", "fake", "train", "val", "test", IGNORE)
"""What a user can say that a folder name, or a value in a label or split column, means."""
ROLES = ("path", "label", "split", "generator", "source", "category", "pair", "fold", OWN)
"""What a user can say that a column of a label table holds."""


def word(text: str) -> str:
    """A name with letter case and spacing ironed out."""
    return "_".join(unicodedata.normalize("NFKC", text).lower().replace("-", " ").split())


def tokens(name: str) -> list[str]:
    """The words of a name such as `AiArtData`, `fakeV2` or `AI-Generated Images`, in lower case."""
    return [token.lower() for token in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]", name)]


@lru_cache(maxsize=4096)
def label_word(name: str) -> str | None:
    """The label that a name gives. Any other word in it must say nothing, so `real_estate` gives none."""
    if label := _LABEL_TOKENS.get(word(name)):
        return label
    if "?" in name:  # someone was not sure
        return None
    words = [token for token in tokens(name) if token not in SPLIT_WORDS and not _FILLER.fullmatch(token)]
    negated = bool(words) and words[0] in _NEGATIONS
    labels = {None if token == "nature" else _LABEL_TOKENS.get(token) for token in words[negated:]}
    if negated:
        return "real" if labels == {"fake"} else None
    return labels.pop() if len(labels) == 1 else None
