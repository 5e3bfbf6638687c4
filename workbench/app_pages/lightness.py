"""Error rates by the apparent lightness of faces, and the regions that were sampled."""

import streamlit as st

from core.audits.lightness.audit import stored_lightness
from core.audits.lightness.faces import Face, example_faces
from core.audits.lightness.skin import Box, regions
from core.manifest.filters import ImageFilter
from core.palette import COLOURS
from core.reporting import lightness as view
from workbench.pictures import picture_url
from workbench.widgets import session
from workbench.widgets.filter_bar import choose_model
from workbench.widgets.jobs import job_panel
from workbench.widgets.links import images_link
from workbench.widgets.results import show, shown_result
from workbench.widgets.text import literal

EXAMPLES = 2
STYLE = """<style>
.faces {display: grid; grid-template-columns: 1fr 1fr; gap: 6px; font-size: 12px}
.faces figure {margin: 0}
.faces div {position: relative; aspect-ratio: 1; overflow: hidden; border-bottom: 4px solid}
.faces :is(img, i) {position: absolute; max-width: none}
.faces i {outline: 2px solid #00ff9d}
</style>"""


def place(box: Box, frame: Box) -> str:
    """CSS that puts a part of the picture where it lies within the frame on show."""
    width, height = frame[2] - frame[0], frame[3] - frame[1]
    left, top = (box[0] - frame[0]) / width, (box[1] - frame[1]) / height
    across, down = (box[2] - box[0]) / width, (box[3] - box[1]) / height
    return f"left: {left:.2%}; top: {top:.2%}; width: {across:.2%}; height: {down:.2%}"


def figure(face: Face, label: str) -> str:
    marks = "".join(f'<i style="{place(region, face.box)}"></i>' for region in regions(face.box))
    picture = (
        f'<img alt="" src="{picture_url(workspace, face.sha256)}" style="{place((0, 0, 1, 1), face.box)}">'
    )
    return (
        f'<figure><div style="border-color: {COLOURS[label]}">{picture}{marks}</div>'
        f"<figcaption>{label} · L* {face.lightness:.0f}</figcaption></figure>"
    )


st.title("Apparent lightness")
workspace, model = session.workspace(), choose_model()
job_panel()
args = ["audit", "lightness", f"--model={model}"]
audit = shown_result(stored_lightness(workspace, model), "Audit lightness", args).value
show(view.overview(audit), "overview")

if audit.edges:
    st.header("What was sampled", anchor=False)
    names = view.band_names(audit)
    for band, (name, column) in enumerate(zip(names, st.columns(len(names)), strict=True), 1):
        with column:
            images_link(f"Band {literal(name)}", ImageFilter(band=band))
            faces = (
                figure(face, label)
                for label in ("real", "fake")
                for face in example_faces(workspace, band, label, EXAMPLES)
            )
            st.html(f"{STYLE}<section class='faces'>{''.join(faces)}</section>")
