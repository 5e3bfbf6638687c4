"""What review has found, and its decisions as CSV."""

import io
from collections import Counter
from dataclasses import replace

import streamlit as st

from core.errors import FauxlensError
from core.manifest.filters import list_images
from core.manifest.labels import LABEL_STATES
from core.reporting.blocks import count
from core.reporting.review import describe_agreement, describe_import, describe_summary
from core.review.exporting import NO_SCORE, export_decisions
from core.review.importing import import_decisions
from core.review.summary import PICTURES, CauseCount, triage_summary
from workbench.widgets import session
from workbench.widgets.download import download_button
from workbench.widgets.filter_bar import choose_model
from workbench.widgets.gallery import gallery
from workbench.widgets.jobs import job_panel, show_message
from workbench.widgets.links import images_link, linked_table, review_link
from workbench.widgets.text import literal
from workbench.widgets.uploads import as_file

STAGES = ("arrived", "flagged", "reviewed", "confirmed")
EXAMPLES = 6
PICKED = {
    "score": "By a detector's score, or I do not know: use them for training only",
    "random": "At random: use them for validation and test",
    NO_SCORE: "They are all of a batch, or no score was involved: split them as usual",
}
workspace = session.workspace()


def show_causes(title: str, origin: str, rows: list[CauseCount], model: str | None) -> None:
    """A table of origins against causes, then examples of the commonest causes."""
    st.subheader(title, anchor=False)
    totals: Counter[str] = Counter()
    for row in rows:
        totals[row.cause] += row.images
    cells = {(row.origin, row.cause): count(row.images, row.wanted(model)) for row in rows}
    causes = [cause for cause, _ in totals.most_common()]
    origins = dict.fromkeys(row.origin for row in rows)
    linked_table([origin, *causes], [[name, *(cells.get((name, c), "") for c in causes)] for name in origins])
    for cause in causes[:3]:
        wanted = next(row for row in rows if row.cause == cause).wanted(model, any_origin=True)
        images_link(f"**{literal(cause)}**: {totals[cause]:,}", wanted)
        gallery(workspace, list_images(workspace, wanted, EXAMPLES))


def exported() -> bytes:
    stream = io.StringIO(newline="")
    export_decisions(workspace, stream)
    return stream.getvalue().encode("utf-8-sig")


def import_upload() -> None:
    try:
        with as_file(st.session_state.decisions_table) as table:
            result = import_decisions(workspace, table, session.reviewer(), st.session_state.picked)
        st.session_state.imported = (st.success, describe_import(result))
    except FauxlensError as error:
        st.session_state.imported = (st.error, str(error))


st.title("Triage summary")
lead = st.container()
model = choose_model() if session.model_names() else None
found = triage_summary(workspace, model)
with lead:
    st.markdown(literal(describe_summary(found)))
    if not found.states:
        review_link("Start reviewing", "false_positives" if model else "worth_labelling")

if found.states:
    by_state, by_reviewer, agreeing = st.container(key="row-totals").columns(3)
    with by_state:
        states = [
            (LABEL_STATES[s], count(n, replace(PICTURES, label_state=s))) for s, n in found.states.items()
        ]
        linked_table(("Outcome", "Images"), states)
    with by_reviewer:
        people = [(name, count(n, replace(PICTURES, decided_by=name))) for name, n in found.reviewers.items()]
        linked_table(("Reviewer", "Images"), people)
    with agreeing:
        st.markdown(literal(describe_agreement(found.agreement)))
        if disputed := found.states.get("disputed"):
            review_link(f"Settle disagreements: {disputed:,}", "disagreements")
        review_link("Give a second review", "second_review")
    st.caption(f"The labels are at version {found.label_version:,}. The next training uses them.")
    if model:
        st.page_link(
            "app_pages/evaluation.py", label="Scores before and after review", icon=":material/analytics:"
        )

for label, title, origin in (("real", "positives", "Source"), ("fake", "negatives", "Generator")):
    if rows := [row for row in found.causes if row.label == label]:
        show_causes(f"Causes of false {title}" if model else f"Tags on {label} images", origin, rows, model)
if found.states and not found.causes:
    st.info("No error has a cause yet. In Review, press a cause's number before you decide.")

st.subheader("New images by week", anchor=False)
stages = STAGES if model else ("arrived", "reviewed")
weeks = [[w.start, *(count(getattr(w, s), w.wanted(s, model)) for s in stages)] for w in found.weeks]
if weeks:
    linked_table(["Week of", *map(str.capitalize, stages)], weeks)
else:
    st.caption("Images that are added without a label are counted here. There are none yet.")
if weeks and model:
    st.caption("Flagged is by the model above. Confirmed is flagged, and then decided fake by a reviewer.")

st.subheader("Decisions as CSV", anchor=False)
download_button("Export decisions", exported, "decisions.csv", "text/csv")
chosen = st.file_uploader(
    "Import an export, or any table with the columns decision and path",
    key="decisions_table",
    on_change=lambda: st.session_state.pop("imported", None),
    width=640,
)
st.radio(
    "How were its new images chosen for labelling?",
    PICKED,
    format_func=PICKED.__getitem__,
    key="picked",
    help="This applies to the rows that have nothing in the column picked.",
)
st.button("Import decisions", disabled=chosen is None, on_click=import_upload)
if outcome := st.session_state.get("imported"):
    show_message(outcome[1], "imported", outcome[0])
    job_panel()
