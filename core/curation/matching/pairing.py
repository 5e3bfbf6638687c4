"""Bias matching on a table of properties: each fake that is kept has a real with its file properties."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from core.curation.matching.settings import MatchRule, MatchSettings, Sizes
from core.curation.shortcuts.properties import shuffled

# Sizes count as alike within a third of a doubling, centred on powers of two: 456 to 574 px around 512.
STEPS_PER_DOUBLING = 3
# Matching on format removes the strongest shortcut, so it is done unless it leaves very few images: under
# this share of what it would leave otherwise, and under this number.
FORMAT_SHARE, FORMAT_IMAGES = 0.1, 2000


class _Pairing(NamedTuple):
    sizes: Sizes
    strata: pd.DataFrame
    paired: pd.DataFrame


def matched(table: pd.DataFrame, settings: MatchSettings) -> tuple["pd.Series[bool]", MatchRule]:
    """Which rows to keep, and the rule that chose them.

    Held-out sets are never filtered by their properties. The rule is chosen without the test images, which
    are then matched among themselves.
    """
    table = table.assign(order=shuffled(table["key"], settings.seed))
    held, test = table["split"].str.startswith("test_", na=False), table["split"] == "test"
    quality = settings.jpeg_quality or _usual_quality(table[~held & ~test])
    # A lossless file can stand for any one quality, since preprocessing gives it that JPEG pass.
    compression = table["jpeg_quality"].mask(table["lossless"], quality).fillna(-1)
    sides = table[["width", "height"]]
    allowed = (sides.min(axis=1) >= settings.min_side) & (sides.max(axis=1) <= (settings.max_side or np.inf))
    allowed &= ~held & ((compression == quality) | (not settings.jpeg_quality))
    pool = table.loc[allowed, ["fake", "origin", "order"]]
    in_test = test[allowed]

    cells = pd.DataFrame({"compression": compression[allowed]})
    by_format = cells.assign(format=table["format"][allowed])
    sizes, strata, paired = _by_size(pool, ~in_test, sides[allowed], cells, settings)
    rule = MatchRule(sizes, quality if table["lossless"].any() else 0)
    if settings.format != "any":
        stricter = _by_size(pool, ~in_test, sides[allowed], by_format, settings)
        if settings.format == "same" or len(stricter.paired) >= min(
            FORMAT_SHARE * len(paired), FORMAT_IMAGES
        ):
            sizes, strata, paired = stricter
            rule = MatchRule(sizes, 0, same_format=True)
    seen = ~strata["fake"] | strata["origin"].isin(paired["origin"][paired["fake"]])
    tested = _balanced(strata[in_test & seen], settings.per_generator, keep_all=True)
    apart = table[held].sort_values("order")
    if settings.per_generator:
        apart = apart.groupby(["split", "fake", "origin"], observed=True).head(settings.per_generator)
    kept = table.index.isin(np.concatenate([paired.index, tested.index, apart.index]))
    return pd.Series(kept, table.index), rule


def _by_size(
    pool: pd.DataFrame,
    fitted: "pd.Series[bool]",
    sides: pd.DataFrame,
    cells: pd.DataFrame,
    settings: MatchSettings,
) -> _Pairing:
    """Pair the `fitted` rows that agree in every column of `cells`, and as closely as is useful in size."""

    def pairing(name: Sizes, sizes: pd.DataFrame) -> _Pairing:
        keys = pd.concat([sizes, cells], axis=1)
        strata = pool.assign(stratum=keys.groupby(list(keys), observed=True, dropna=False).ngroup())
        return _Pairing(name, strata, _balanced(strata[fitted], settings.per_generator))

    if settings.min_side and settings.max_side:
        return pairing("within limits", sides * 0)
    similar = pairing("similar", (sides.apply(np.log2) * STEPS_PER_DOUBLING).round())
    exact = pairing("same", sides)
    # Exact sizes leave no shortcut, which is worth up to half of the images.
    return exact if 2 * len(exact.paired) >= len(similar.paired) > 0 else similar


def _usual_quality(table: pd.DataFrame) -> int:
    """The commonest quality among the JPEGs that lossless files must be matched with; 0 if there are none."""
    mostly_fake = table["fake"][table["lossless"]].mean() > 0.5
    for qualities in (table["jpeg_quality"][table["fake"] != mostly_fake], table["jpeg_quality"]):
        if qualities.notna().any():
            return int(qualities.mode().iloc[0])
    return 0


def _balanced(pool: pd.DataFrame, most: int, keep_all: bool = False) -> pd.DataFrame:
    """Equally many fakes of each generator, and as many reals as fakes in each stratum."""
    pool = pool[pool.groupby("stratum")["fake"].transform("nunique") == 2].sort_values("order")
    fakes, reals = pool[pool["fake"]], pool[~pool["fake"]]
    if fakes.empty:
        return fakes
    if not keep_all:
        # A generator with few matches would hold all the others down to its count, so it is dropped when
        # that gains more than it costs. The square makes variety count for more than number.
        counts = _counts(_take_turns(fakes, reals), most)
        worth = counts.to_numpy() * np.arange(1, len(counts) + 1) ** 2
        fakes = fakes[fakes["origin"].isin(counts.index[: worth.argmax() + 1])]
    fakes = _take_turns(fakes, reals).sort_values("order")
    fakes = fakes.groupby("origin", observed=True).head(int(_counts(fakes, most).min()))
    return pd.concat([fakes, _take_turns(reals, fakes)])


def _counts(fakes: pd.DataFrame, most: int) -> "pd.Series[int]":
    counts = fakes["origin"].value_counts()
    return counts[counts > 0].clip(upper=most or None)


def _take_turns(rows: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """As many rows in each stratum as `others` has, with the origins taking turns."""
    turn = rows.groupby(["stratum", "origin"], observed=True).cumcount()
    rows = rows.iloc[np.argsort(turn.to_numpy(), kind="stable")]
    room = rows["stratum"].map(others["stratum"].value_counts())
    return rows[rows.groupby("stratum").cumcount() < room]
