"""Whether file properties alone predict the label, and the matching that repairs it."""

from dataclasses import asdict

import plotly.graph_objects as go
import streamlit as st

from core.audits.evaluation.measure import is_external
from core.audits.robustness.audit import stored_formats
from core.curation.matching.match import Match, match, stored_match
from core.curation.matching.settings import DEFAULT_NAME, match_settings
from core.curation.selections import selection_names
from core.curation.shortcuts.audit import FileProperty, ShortcutAudit, stored_shortcuts
from core.manifest.filters import ImageFilter
from core.palette import COLOURS
from core.reporting import formats
from core.reporting import shortcuts as view
from core.reporting.charts import plain, translucent
from core.reporting.column_shortcuts import column_blocks
from workbench.widgets import session
from workbench.widgets.jobs import job_button, job_panel
from workbench.widgets.links import images_link, linked_chart
from workbench.widgets.results import out_of_date, show
from workbench.widgets.text import literal

MOST_ORIGINS = 40
MARGIN = {"l": 0, "r": 10, "t": 10, "b": 0}
LIMITS = {
    "min_side": ("Smallest side", None),
    "max_side": ("Largest side", None),
    "jpeg_quality": ("JPEG quality", 100),
    "per_generator": ("Most per generator", None),
}
FORMATS = {"auto": "Same if possible", "same": "Always the same", "any": "Any"}

workspace = session.workspace()


def show_strengths(audit: ShortcutAudit) -> None:
    rows = [("all together", audit.together, audit.shortcut)]
    rows += [(prop.title, prop.auc, prop.shortcut) for prop in audit.properties if prop.auc]
    figure = go.Figure()
    for title, auc, shortcut in rows:
        if auc.value is not None:
            interval = {"array": [auc.high - auc.value], "arrayminus": [auc.value - auc.low]}
            marker = {"size": 11, "color": "#c1272d" if shortcut else COLOURS[None]}
            figure.add_scatter(
                x=[auc.value], y=[title], marker=marker, error_x=interval, hovertext=str(auc), name=""
            )
    figure.add_vline(0.5, line_dash="dot", line_color=COLOURS[None])
    figure.update_xaxes(
        title="AUC of the property alone (0.5 is chance; red is a shortcut)", range=[0.3, 1.02]
    )
    figure.update_layout(
        showlegend=False, height=80 + 32 * len(rows), margin=MARGIN, yaxis_autorange="reversed"
    )
    st.plotly_chart(figure, config={"displayModeBar": False})
    if same := [prop.title for prop in audit.properties if prop.auc is None]:
        st.caption(f"The same in every image: {', '.join(same)}.")


def bins_axis(prop: FileProperty) -> dict[str, object]:
    """Bins go by position, since neighbours can round to one name."""
    names = [bin.name for bin in prop.distribution.bins]
    return {"title": prop.title, "tickvals": list(range(len(names))), "ticktext": names}


def show_classes(prop: FileProperty) -> None:
    figure, targets = go.Figure(), []
    for label in ("real", "fake"):
        counts = prop.distribution.of_class(label)
        shares = [count / (sum(counts) or 1) for count in counts]
        hover = "Images: %{customdata:,}"
        figure.add_bar(
            y=shares, name=label, marker_color=COLOURS[label], customdata=counts, hovertemplate=hover
        )
        targets.append([view.bin_filter(prop.name, bin, label) for bin in prop.distribution.bins])
    figure.update_xaxes(bins_axis(prop))
    figure.update_layout(
        height=320, margin=MARGIN, yaxis={"tickformat": ".0%", "title": "share of the class"}
    )
    linked_chart(figure, targets, f"classes-{prop.name}")
    st.caption("Click a bar to see its images. Below: the counts for each generator and source.")


def show_origins(prop: FileProperty) -> None:
    largest = sorted(prop.distribution.spreads, key=lambda spread: -sum(spread.counts))[:MOST_ORIGINS]
    largest.sort(key=lambda spread: spread.label)
    sign = {"real": -1, "fake": 1}
    figure = go.Figure().add_heatmap(
        y=[f"{plain(spread.origin)} ({spread.label})" for spread in largest],
        z=[[sign[s.label] * count / sum(s.counts) for count in s.counts] for s in largest],
        text=[[f"{count:,}" if count else "" for count in spread.counts] for spread in largest],
        # Transparent in the middle, so that it fades into a light or a dark page.
        colorscale=[
            (0, COLOURS["real"]),
            (0.5, translucent(COLOURS["real"], 0)),
            (0.5, translucent(COLOURS["fake"], 0)),
            (1, COLOURS["fake"]),
        ],
        zmin=-1,
        zmax=1,
        texttemplate="%{text}",
        hoverinfo="skip",
        showscale=False,
    )
    figure.update_layout(height=110 + 22 * len(largest), margin=MARGIN, xaxis=bins_axis(prop))
    st.plotly_chart(figure, config={"displayModeBar": False})


def show_match(result: Match) -> None:
    st.markdown(view.match_sentence(result))
    audits, origins = st.columns([3, 2])
    columns = ("File property", "AUC before", "AUC after")
    rows = [dict(zip(columns, row, strict=True)) for row in view.side_by_side(result.before, result.after)]
    audits.dataframe(rows, height="content")
    titles = {"label": "Label", "origin": "Origin", "available": "Of", "kept": "Kept", "held_out": "Held out"}
    order = ["label", "origin", "kept", "available"] + ["held_out"] * any(o.held_out for o in result.origins)
    origins.dataframe([asdict(origin) for origin in result.origins], column_config=titles, column_order=order)
    st.markdown(view.match_outcome(result))


def show_matching() -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = selection_names(workspace) or [DEFAULT_NAME]
        name = st.selectbox("Selection", names, accept_new_options=True, help="Type to name a new one.")
        saved = asdict(match_settings(workspace, name))
        asked: dict[str, object] = {
            key: st.number_input(
                title,
                0,
                most,
                saved[key] or None,
                placeholder="any",
                key=f"{key}-{name}",
                persist_state="session",
            )
            or 0
            for key, (title, most) in LIMITS.items()
        }
        asked["format"] = st.selectbox(
            "Format",
            FORMATS,
            list(FORMATS).index(saved["format"]),
            FORMATS.__getitem__,
            key=f"format-{name}",
            persist_state="session",
        )
    settings = match_settings(workspace, name, **asked)
    with st.container(horizontal=True):
        preview = st.button("Preview", icon=":material/visibility:")
        options = [f"--{key.replace('_', '-')}={value}" for key, value in asked.items()]
        job_button("Save the selection", ["match", name, *options], "match", primary=False)
    if preview:
        with st.spinner("Matching"):
            result = match(workspace, name, settings, preview=True)
        st.caption("A preview: nothing has been saved.")
        show_match(result)
    elif stored := stored_match(workspace, name):
        if not stored.current:
            out_of_date("Match again", ["match", name], "match-again")
        show_match(stored.value)
        with st.container(horizontal=True, vertical_alignment="center"):
            job_button(
                "Train on this selection",
                ["train", f"--selection={name}", "--evaluate"],
                "train",
                primary=False,
            )
            images_link(f"See the images of {literal(name)}", ImageFilter(selection=name))


def show_formats(models: list[str]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        model = st.selectbox("Model", models, width=280)
        stored, args = stored_formats(workspace, model), ["audit", "formats", f"--model={model}"]
        if stored is None:
            job_button("Score converted images", args, "formats", primary=False)
    if stored:
        if not stored.current:
            out_of_date("Score converted images again", args, "formats-again")
        show(formats.overview(stored.value), "formats")


st.title("Shortcuts")
job_panel()
if (last := stored_shortcuts(workspace)) is None:
    st.info(
        "A detector can score well by noticing file format, size or compression. See whether they give "
        "the label away in these images."
    )
    job_button("Audit shortcuts", ["audit", "shortcuts"], "audit")
    st.stop()
if not last.current:
    out_of_date("Audit shortcuts again", ["audit", "shortcuts"])
audit = last.value
if audit.together.value is not None:
    show([view.key_figures(audit)], "figures")
found = audit.shortcut or audit.found_columns
(st.warning if found else st.info if audit.together.too_few else st.success)(literal(view.sentence(audit)))
if audit.together.value is None:
    st.page_link("app_pages/add_images.py", label="Add images", icon=":material/add_photo_alternate:")
    st.stop()
show_strengths(audit)
show(column_blocks(audit), "columns")

st.subheader("How the classes differ")
properties = {prop.title: prop for prop in audit.properties}
title = st.pills(
    "File property",
    list(properties),
    default=next(iter(properties)),
    required=True,
    label_visibility="collapsed",
)
show_classes(properties[title])
show_origins(properties[title])

if runnable := [name for name in session.model_names() if not is_external(workspace, name)]:
    st.subheader("Does the model use a shortcut?")
    st.caption("A model that depends on format or size does worse when both classes are converted alike.")
    show_formats(runnable)

st.subheader("Repair by matching")
st.caption(
    "Training already gives lossless files a JPEG pass and both classes one geometry. Traces of "
    "earlier resizing and compression survive that. In a matched selection both classes carry them alike."
)
show_matching()
