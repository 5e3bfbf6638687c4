"""Own columns in the evaluation and the shortcut audit."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from core.audits.evaluation.by_column import evaluate_by
from core.audits.evaluation.measure import evaluate, stored_evaluation
from core.audits.evaluation.slices import SliceImages
from core.audits.evaluation.worst import worst_slices
from core.curation.shortcuts.audit import audit_shortcuts
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.errors import UsageError
from core.maintenance.forget import forget
from core.manifest.attributes import OwnColumn
from core.manifest.bins import bin_names, value_bins
from core.manifest.cells import to_number
from core.manifest.database import reading
from core.models.evaluation_set import EvaluationSet
from core.models.external import import_predictions
from core.reporting import evaluation as view
from core.reporting.columns import by_column
from core.stats.excess import excess_p_values
from core.workspace import Workspace


@pytest.fixture(scope="module")
def shop(tmp_path_factory, photo):
    """120 test images, sorted by label. The model flags the reals of the country NA, and misses nothing."""
    folder, n, random = tmp_path_factory.mktemp("shop"), np.arange(120), np.random.default_rng(0)
    (folder / "images").mkdir()
    table = pd.DataFrame(
        {
            "path": [f"{number}.png" for number in n],
            "label": np.where(n < 60, "real", "fake"),
            "split": "test",
            "country": np.array(["DE", "FR", "NA", None])[n % 4],
            "price": random.uniform(1, 500, 120).round(2),
            "seen": pd.Timestamp("2026-01-01") + pd.to_timedelta(random.integers(0, 40 * 24, 120), "h"),
            "row": n,
            "url": [f"upload-{number:03}" for number in n],
            "app": np.where((n >= 60) ^ (n % 10 == 0), "new", "old"),
            "prompt": np.where(n < 60, None, "a cat"),
        }
    )
    for number in n:
        photo(number, 32).save(folder / "images" / f"{number}.png")
    table.to_csv(folder / "table.csv", index=False)
    workspace = Workspace(folder / "workspace")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAUXLENS_WORKERS", "1")
        ingest(workspace, [folder / "images"], RootOptions(labels=str(folder / "table.csv")))
        split(workspace)
    table["probability"] = np.where((n >= 60) | (n % 4 == 2), 0.9, 0.1)
    table[["path", "probability"]].to_csv(folder / "scores.csv", index=False)
    import_predictions(workspace, folder / "scores.csv", "mine")
    return workspace


def test_each_column_is_a_slice_whose_counts_open_their_images(shop, check_links):
    test = evaluate(shop, "mine").headline
    own = {part.facet for part in test.slices if part.facet.startswith("column.")}
    assert own == {f"column.{name}" for name in ("country", "price", "seen", "row", "app", "prompt")}
    (found,) = test.worst_slices.found
    assert (found.facet, found.name, found.label) == ("column.country", "NA", "real")
    assert (found.error_rate.hits, found.elsewhere.hits, found.elsewhere.count) == (15, 0, 45)
    assert check_links(shop, view.detail("mine", test)) > 50


@pytest.mark.parametrize("column", ["country", "price", "seen", "url", "format"])
def test_rates_by_a_column_cover_every_image(shop, check_links, column):
    rates = evaluate_by(shop, "mine", column, "test")
    assert sum(part.recall.count + part.false_positive_rate.count for part in rates.slices) == 120
    assert check_links(shop, by_column(rates))


def test_a_wrong_column_or_split_names_the_right_ones(shop):
    with pytest.raises(UsageError, match=r"'contry'.*'country'.*generator"):
        evaluate_by(shop, "mine", "contry")
    with pytest.raises(UsageError, match="choose from test, tests"):
        evaluate(shop, "mine").only("train")


def test_the_command_gives_rates_by_a_column(shop, cli):
    printed = cli("evaluate", "--model=mine", "--by=country", "--split=test", "--json", workspace=shop).stdout
    flagged = {part["name"]: part["false_positive_rate"]["hits"] for part in json.loads(printed)["slices"]}
    assert flagged == {"DE": 0, "FR": 0, "NA": 15, "(none)": 0}


def test_a_column_that_predicts_the_label_is_found_but_no_id_is(shop):
    audit = audit_shortcuts(shop)
    assert audit.found_columns == ["app"]
    assert [column.name for column in audit.columns if column.auc is None] == ["row", "url", "prompt"]


def test_colours_put_rare_values_together(shop):
    with reading(shop) as connection:
        entries, legend = bin_names(connection, "url", list(range(1, 121)))
    assert len(legend) == 11 and legend[-1] == "(other)" and entries.count("(other)") == 110


def test_forget_drops_the_evaluation_that_names_values(shop):
    evaluate(shop, "mine")
    forget(shop, ["1"])
    assert stored_evaluation(shop, "mine") is None


@given(
    st.lists(
        st.integers(-(2**62), 2**62) | st.floats(-1e30, 1e30) | st.sampled_from([0, 1, None]), max_size=60
    )
)
def test_each_number_is_in_one_bin_and_meets_its_condition(values):
    bins = value_bins(OwnColumn(1, "x", "number", 0, 0), values, names=False)
    assert sorted(position for part in bins for position in part.positions) == list(range(len(values)))
    for part in bins:
        low, high = part.condition.low, part.condition.high
        for value in (values[position] for position in part.positions):
            assert not part.condition.values or value is None or value == to_number(part.condition.values[0])
            assert (low is None or value >= to_number(low)) and (high is None or value < to_number(high))


def test_without_groups_the_test_is_fishers():
    wrong, groups = np.isin(np.arange(100), [0, 1, 2, 3, 4, 50, 60]), np.arange(100)
    (p,) = excess_p_values(wrong, groups, [(groups[:20], groups[:20])])
    assert p == pytest.approx(fisher_exact([[5, 15], [2, 78]], alternative="greater").pvalue)


def alarms(trials, sizes, agreement, planted=0.0, ignore_groups=False):
    """The share of evaluations that list a slice. A column's value, and maybe an error, holds for a group."""
    random, count = np.random.default_rng(1), 0
    for _ in range(trials):
        groups = np.repeat(np.arange(300), sizes(random))
        columns = [random.integers(0, values, 300)[groups] for values in (3, 8, 20)]
        chance = 0.08 + planted * (columns[1] == 0)
        draws = np.where(
            random.random(300)[groups] < agreement, random.random(300)[groups], random.random(len(groups))
        )
        fake = (random.random(300) < 0.5)[groups]
        groups = np.arange(len(groups)) if ignore_groups else groups
        arrays = {"fake": fake, "flagged": fake ^ (draws < chance), "groups": groups}
        scored = EvaluationSet(arrays | {"label": np.where(fake, "fake", "real")}, {})
        members = [np.flatnonzero(column == value) for column in columns for value in np.unique(column)]
        count += bool(worst_slices(scored, [SliceImages("", "", {}, m, groups[m]) for m in members]).found)
    return count / trials


def test_chance_rarely_lists_a_slice_even_when_errors_come_in_groups():
    def uneven(random):
        return random.geometric(0.2, 300)

    assert alarms(60, lambda _: 1, 0) <= 0.05
    assert alarms(60, uneven, 1) <= 0.05
    assert alarms(10, uneven, 1, ignore_groups=True) > 0.5
    assert alarms(10, uneven, 0.3, planted=0.5) >= 0.8
