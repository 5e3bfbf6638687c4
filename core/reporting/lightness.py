"""Error rates by band of apparent lightness."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from core.audits.lightness.audit import ClassErrors, LightnessAudit
from core.manifest.filters import ALL_TESTS
from core.palette import COLOURS
from core.reporting.blocks import Block, Cell, Chart, KeyFigures, Row, Table, Text, key_figure, share
from core.reporting.charts import PERCENT, axis, estimates, figure
from core.reporting.evaluation import measured
from core.wording import counted

MEANING = (
    "Apparent lightness is the mean CIE L* (0 black, 100 white) of the forehead and cheeks of the largest "
    "face. It belongs to the picture: light, exposure and make-up all move it. It is not race, ethnicity or "
    "skin colour. The face finder misses some faces, and mistakes some other things for one."
)
_TITLES = {"real": "False-positive rate", "fake": "Miss rate"}


def sentence(audit: LightnessAudit) -> str:
    if not audit.examined:
        return "No image is large enough to hold a face of 64 px, so there is no lightness to audit."
    if not audit.edges:
        return f"No face was found in {counted(audit.examined, 'image')}, so there is no lightness to audit."
    return " ".join(map(class_sentence, audit.classes))


def class_sentence(errors: ClassErrors) -> str:
    name, test = _TITLES[errors.label].lower(), errors.trend
    images = counted(test.count, f"{errors.label} test face")
    if test.outcome == "too few":
        wrong = sum(band.hits or 0 for band in errors.bands)
        return (
            f"Too few to tell whether the {name} changes with lightness: {wrong:,} wrong among "
            f"{images}. Seeing it triple would take about {test.needed:,} faces."
        )
    if test.outcome == "none":
        return f"The {name} shows no trend with lightness (p = {test.p_value:.2g}; {images})."
    filled = [band for band in errors.bands if band.count]
    return (
        f"The {name} {test.outcome} with lightness (p = {test.p_value:.2g}): from {filled[0]} "
        f"on the darkest faces to {filled[-1]} on the lightest."
    )


def _trend(errors: ClassErrors) -> str:
    name, outcome = _TITLES[errors.label].lower(), errors.trend.outcome
    if outcome == "too few":
        return f"There are too few faces to judge the {name}."
    return f"The {name} {'shows no trend' if outcome == 'none' else outcome} with lightness."


def band_names(audit: LightnessAudit) -> list[str]:
    edges = [f"{edge:.0f}" for edge in audit.edges]
    spans = [
        f"under {edges[0]}",
        *(f"{low}–{high}" for low, high in pairwise(edges)),
        f"{edges[-1]} up",
    ]
    return [f"{number}: L* {span}" for number, span in enumerate(spans, 1)]


def overview(audit: LightnessAudit) -> Iterator[Block]:
    if not audit.edges:
        yield Text(sentence(audit), "lead")
        return
    yield KeyFigures(
        [
            key_figure(
                f"{_TITLES[errors.label]}, {end} faces",
                errors.bands[band - 1],
                measured(audit.model, ALL_TESTS, label=errors.label, outcome="wrong", band=band),
            )
            for errors in audit.classes
            for end, band in (("darkest", 1), ("lightest", len(errors.bands)))
        ]
    )
    judged = [errors for errors in audit.classes if errors.trend.outcome != "too few"]
    trends = " ".join(map(_trend, audit.classes)) if judged else "There are too few faces to judge a trend."
    yield Text(trends, "lead")
    names, charts, columns = band_names(audit), [], []
    for errors in audit.classes:
        wrong = measured(audit.model, ALL_TESTS, label=errors.label, outcome="wrong")
        targets = [replace(wrong, band=band) for band in range(1, len(names) + 1)]
        trace = estimates("", names, errors.bands, COLOURS[errors.label])
        drawing = figure([trace], axis("Band, darkest to lightest", type="category"), PERCENT)
        charts.append(Chart(_TITLES[errors.label], drawing, [targets]))
        columns.append(
            [
                *map(share, errors.bands, targets),
                share(errors.no_face, replace(wrong, face=0)),
            ]
        )
    yield Row(charts)
    rows: list[list[Cell]] = [list(row) for row in zip([*names, "No face found"], *columns, strict=True)]
    yield Table(["Test images", *_TITLES.values()], rows)
    yield Text(sentence(audit))
    yield Text(MEANING, "note")
    found: list[list[Cell]] = [
        [
            errors.label,
            share(errors.faces_found, measured(audit.model, ALL_TESTS, label=errors.label, face=1)),
        ]
        for errors in audit.classes
    ]
    yield Table(["Examined test images", "Face found"], found)
