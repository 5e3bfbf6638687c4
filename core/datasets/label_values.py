"""What the cells of a label or split column mean. A value is never guessed."""

from contextlib import suppress

from core.datasets.cells import value
from core.datasets.declared import IGNORE, NO_LABEL, SPLIT_WORDS, label_word, word
from core.datasets.roots import RootOptions
from core.errors import FauxlensError

_UNKNOWN = ("unknown", "unlabelled", "unlabeled", "?")
_PAIRS = [("0", "1"), ("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"), ("positive", "negative")]
_OPPOSITES = {"2": "1", "-1": "1"} | dict(_PAIRS) | {second: first for first, second in _PAIRS}


class Vocabulary:
    """The usual words, and those that a root's options add."""

    def __init__(self, options: RootOptions) -> None:
        self._given = {_code(name): meaning for name, meaning in (options.means or {}).items()}
        self._codes = {}
        if options.fake_value is not None:
            fake = _code(options.fake_value)
            self._codes = {fake: "fake"} | ({_OPPOSITES[fake]: "real"} if fake in _OPPOSITES else {})

    def word_label(self, cell: str) -> str | None:
        """The label that a cell gives without `--fake-value`."""
        meaning = self._given.get(_code(cell)) or label_word(cell)
        return meaning if meaning in ("real", "fake") else None

    def is_label(self, cell: str) -> bool:
        return bool(self.word_label(cell)) or _code(cell) in self._codes

    def label(self, cell: str) -> str | None:
        """`real` or `fake`; None if the cell says nothing; `NO_LABEL` if it withdraws the label."""
        code = _code(cell)
        if label := self.word_label(cell) or self._codes.get(code):
            return label
        if value(cell) is None or code == "-1":  # Hugging Face's class for an unlabelled row
            return None
        if code in _UNKNOWN or self._given.get(code) == IGNORE:
            return NO_LABEL
        advice = f'Correct it, or add `--means "{cell}=fake"` (or `=real`, or `=ignore` for no label).'
        if code in _OPPOSITES and not self._codes:
            advice = "Sets disagree on such codes, so say which one is fake, for example `--fake-value 1`."
        raise FauxlensError(f"{cell!r} is an unknown value, neither real nor fake. {advice}")

    def is_split(self, cell: str) -> bool:
        return self._split(cell) is not None

    def split(self, cell: str) -> str | None:
        if self.is_split(cell) or value(cell) is None or self._given.get(_code(cell)) == IGNORE:
            return self._split(cell)
        raise FauxlensError(
            f"{cell!r} is not a split. Write train, val, test or test_<name>, "
            f'or say which it is, for example `--means "{cell}=val"`.'
        )

    def _split(self, cell: str) -> str | None:
        named = "test_" + cell[5:] if cell.lower().startswith("test_") else None
        return SPLIT_WORDS.get(self._given.get(_code(cell)) or word(cell), named)


def _code(text: str) -> str:
    with suppress(ValueError):
        return f"{float(text.replace(',', '.')):g}"
    return word(text)
