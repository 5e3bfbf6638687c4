"""The train-by-test matrix, on a page and as CSV and LaTeX."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean, stdev
from typing import Literal

from core.audits.generators.audit import GeneratorAudit, MatrixCell
from core.manifest.filters import ImageFilter
from core.reporting.blocks import Block, Cell, Chart, KeyFigures, Table, Text, key_figure, measure, share
from core.reporting.charts import axis, figure, plain
from core.spreadsheet import write_csv
from core.wording import counted

Metric = Literal["auc", "accuracy", "recall"]
METRICS: dict[Metric, str] = {"auc": "AUC", "accuracy": "Balanced accuracy", "recall": "Recall"}
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "[": "{[}",
    "*": "{*}",
}


def sentence(audit: GeneratorAudit) -> str:
    first, worst = audit.pooled[0], _hardest(audit)
    if worst is None:
        return "No fit was tested on both reals and a generator that it had not seen."
    values = [pooled.auc.value or 0 for pooled in audit.pooled]
    seeds = f" Over {len(values)} seeds AUC runs from {min(values):.3f} to {max(values):.3f}."
    return (
        f"On generators that it was not trained on, the recipe {audit.options.recipe} reaches "
        f"AUC {first.auc}. At a 5% false-positive rate its recall is {first.recall_at_5_percent}."
        f"{seeds * (len(values) > 1)} The hardest is {worst.tested}, at AUC {worst.auc.brief}."
    )


def overview(audit: GeneratorAudit, metric: Metric = "auc") -> Iterator[Block]:
    yield from _opening(audit)
    yield from (Text(f"Skipped {reason}.", "warning") for reason in audit.skipped)
    yield _heat_map(audit, metric)
    rows: list[list[Cell]] = [
        [
            cell.trained + f", seed {cell.seed}" * (audit.options.seeds > 1),
            (cell.tested, _fakes(cell)),
            measure(cell.auc),
            share(cell.recall, _fakes(cell, "flagged")),
            share(
                cell.false_positive_rate,
                ImageFilter(trial=cell.experiment, label="real", trial_outcome="flagged"),
            ),
        ]
        for cell in sorted((c for c in audit.cells if c.unseen), key=lambda cell: cell.auc.value or 0)[:30]
    ]
    if rows:
        yield Table(
            ["Trained", "Unseen generator, hardest first", "AUC", "Recall", "False-positive rate"], rows
        )
    yield Text(sentence(audit), "note")
    repair = (
        "As published: no JPEG pass on lossless files, leaked training copies kept, and a threshold of 0.5."
        if audit.options.as_published
        else f"Left out as grouped with a fit's own: {counted(audit.left_out, 'test image')}."
        * bool(audit.left_out)
    )
    scratch = "It does not start from the starter, which has seen most generators."
    yield Text(f"Each row is a fit of the recipe, not a stored model. {scratch} {repair}", "note")


def matrix(audit: GeneratorAudit, metric: Metric) -> Table:
    """Means over the seeds, with their deviation; a star marks a generator that the fit had not seen."""
    rows, columns, grid = _grid(audit)
    cells = [
        [
            row,
            *(
                _summary(grid[row, column], metric) + "*" * any(c.unseen for c in grid[row, column])
                for column in columns
            ),
        ]
        for row in rows
    ]
    return Table([f"{METRICS[metric]} (* unseen)", *columns], cells)


def as_csv(audit: GeneratorAudit) -> str:
    """A row for each fit, generator and seed, with every interval and count."""
    names, parts = ("auc", "recall", "false_positive_rate"), ("value", "low", "high", "count")
    columns = ["trained", "tested", "seed", "unseen", "balanced_accuracy"]
    columns += [name if part == "value" else f"{name}_{part}" for name in names for part in parts]
    rows = (
        [
            c.trained,
            c.tested,
            c.seed,
            c.unseen,
            c.accuracy,
            *(getattr(getattr(c, n), p) for n in names for p in parts),
        ]
        for c in audit.cells
    )
    write_csv(text := io.StringIO(), columns, rows)
    return text.getvalue()


def as_latex(audit: GeneratorAudit, metric: Metric = "auc") -> str:
    """The matrix as a `tabular` that needs no package. Unseen generators are bold."""
    rows, columns, grid = _grid(audit)
    lines = [" & ".join(["Trained", *map(_latex, columns)]) + r" \\ \hline"]
    for row in rows:
        cells = [
            (_summary(grid[row, c], metric).replace("±", r"$\pm$"), any(r.unseen for r in grid[row, c]))
            for c in columns
        ]
        lines.append(
            " & ".join([_latex(row), *(rf"\textbf{{{t}}}" if bold else t for t, bold in cells)]) + r" \\"
        )
    head = (
        f"% {METRICS[metric]} by test generator; {_latex(audit.options.title)}; seeds: {audit.options.seeds}"
    )
    return "\n".join([head, rf"\begin{{tabular}}{{l{'c' * len(columns)}}}", *lines, r"\end{tabular}", ""])


def _latex(text: str) -> str:
    return re.sub(
        r"[\\~^<>|\[*&%$#_{}]", lambda mark: _LATEX.get(mark[0], "\\" + mark[0]), " ".join(text.split())
    )


def _hardest(audit: GeneratorAudit) -> MatrixCell | None:
    unseen = (cell for cell in audit.cells if cell.unseen and cell.auc.value is not None)
    return min(unseen, key=lambda cell: cell.auc.value or 0, default=None)


def _opening(audit: GeneratorAudit) -> Iterator[Block]:
    if worst := _hardest(audit):
        first = audit.pooled[0]
        yield KeyFigures(
            [
                key_figure("AUC on unseen generators", first.auc),
                key_figure("Recall at 5% false positives", first.recall_at_5_percent),
                key_figure(f"AUC on {worst.tested}", worst.auc, _fakes(worst)),
            ]
        )
        yield Text(f"Of the generators that it was not trained on, {worst.tested} is the hardest.", "lead")


def _grid(audit: GeneratorAudit) -> tuple[list[str], list[str], dict[tuple[str, str], list[MatrixCell]]]:
    grid = defaultdict(list)
    for cell in audit.cells:
        grid[cell.trained, cell.tested].append(cell)
    return list(dict.fromkeys(row for row, _ in grid)), sorted({column for _, column in grid}), grid


def _values(cells: list[MatrixCell], metric: Metric) -> list[float]:
    values = (cell.accuracy if metric == "accuracy" else getattr(cell, metric).value for cell in cells)
    return [value for value in values if value is not None]


def _summary(cells: list[MatrixCell], metric: Metric, places: int = 3) -> str:
    if not (values := _values(cells, metric)):
        return ""
    return f"{fmean(values):.{places}f}" + (f" ± {stdev(values):.{places}f}" if len(values) > 1 else "")


def _fakes(cell: MatrixCell, outcome: str | None = None) -> ImageFilter:
    return ImageFilter(trial=cell.experiment, label="fake", generator=cell.tested, trial_outcome=outcome)


def _heat_map(audit: GeneratorAudit, metric: Metric) -> Chart:
    """Drawn as square markers, since Streamlit reports no clicks on a heat map."""
    rows, columns, grid = _grid(audit)
    filled = [cells for cells in grid.values() if _values(cells, metric)]
    means = [fmean(_values(cells, metric)) for cells in filled]
    low = 0 if metric == "recall" else 0.5
    trace = {
        "x": [plain(cells[0].tested) for cells in filled],
        "y": [plain(cells[0].trained) for cells in filled],
        "mode": "markers+text",
        "text": [_summary(cells, metric, 2).replace(" ± ", "<br>±") for cells in filled],
        "textfont": {
            "color": ["white" if mean > low + 0.55 * (1 - low) else "black" for mean in means],
            "size": 12,
        },
        "hovertext": [
            f"AUC {c.auc}<br>Recall {c.recall}<br>False positives {c.false_positive_rate}" for c, *_ in filled
        ],
        "hoverinfo": "text",
        "marker": {
            "symbol": "square",
            "size": 38,
            "color": means,
            "colorscale": [[0, "#f3faf6"], [1, "#00583f"]],
            "cmin": low,
            "cmax": 1,
            "line": {"color": "#d55e00", "width": [3 * cells[0].unseen for cells in filled]},
        },
    }
    x = axis(
        "Tested on", type="category", categoryarray=list(map(plain, columns)), side="top", showgrid=False
    )
    # The cells stay side by side, however wide the page is.
    x |= {"range": [-0.5, len(columns) - 0.5], "scaleanchor": "y", "constrain": "domain"}
    x |= {"constraintoward": "left", "tickangle": -35}
    y = axis(
        "Trained",
        type="category",
        categoryarray=list(map(plain, rows)),
        range=[len(rows) - 0.5, -0.5],
        constrain="domain",
        showgrid=False,
    )
    drawing = figure([trace], x, y, 130 + 46 * len(rows))
    return Chart(
        f"{METRICS[metric]}; a frame marks a generator that the fit had not seen",
        drawing,
        [[_fakes(cells[0]) for cells in filled]],
        min_width=200 + 46 * len(columns),
    )
