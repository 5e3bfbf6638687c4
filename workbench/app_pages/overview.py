"""Home: the state of the data, the champion, the findings and the next step."""

import plotly.graph_objects as go
import streamlit as st

from core.audits.evaluation.measure import Evaluation, stored_evaluation
from core.manifest.attributes import NONE
from core.manifest.filters import ImageFilter, list_images
from core.manifest.results import Stored
from core.manifest.runs import FAILED, recent_runs
from core.manifest.summary import Summary, summary
from core.manifest.tables.images import protection
from core.models.registry import champion
from core.palette import COLOURS
from core.pipeline import jobs
from core.pipeline.first_run import start_demo
from core.reporting.blocks import Cell
from core.reporting.charts import plain
from core.reporting.evaluation import key_figures
from core.reporting.findings import Finding, findings
from core.wording import counted
from core.workspace import Workspace
from workbench.widgets import session
from workbench.widgets.commands import without_commands
from workbench.widgets.gallery import gallery
from workbench.widgets.jobs import job_button, job_panel, job_running, show_controls, show_message
from workbench.widgets.links import images_link, linked_chart, linked_table, review_link
from workbench.widgets.results import out_of_date, show
from workbench.widgets.text import literal

MARKS = {
    "problem": ":red[:material/error:]",
    "warning": ":orange[:material/warning:]",
    "note": ":gray[:material/info:]",
}
WITHOUT_LABEL = {
    "unlabelled": "with no label",
    "conflict": "with conflicting labels",
    "disputed": "disputed",
    "cannot_tell": "marked “cannot tell”",
    "exclude": "excluded",
}
MOST_ORIGINS, IMAGES = 24, 6


def open_demo() -> None:
    if not Workspace.demo().exists():
        start_demo()
    session.show_demo(True)


def progress_made(workspace: Workspace) -> tuple[bool, str]:
    """Whether there are images yet, and which step of the flow the job is at."""
    job = jobs.latest(workspace)
    has_images = workspace.exists() and bool(list_images(workspace, ImageFilter(), 1))
    return has_images, job.stage if job else ""


@st.fragment(run_every=2)
def follow_job(workspace: Workspace, shown: tuple[bool, str]) -> None:
    """Draw the page again when the job has stored something new."""
    if progress_made(workspace) != shown:
        st.rerun()


def welcome(busy: bool) -> None:
    st.markdown(
        "Fauxlens takes folders of real and generated images, finds their duplicates, leaks and shortcuts, "
        "and trains a calibrated detector. "
        + (
            "**The images will appear here when they have been read.**"
            if busy
            else "**There are no images here yet.**"
        )
    )
    if busy:
        return
    with st.container(horizontal=True):
        if st.button("Add a folder", type="primary", icon=":material/add_photo_alternate:"):
            st.switch_page("app_pages/add_images.py")
        st.button("Open the demo" if Workspace.demo().exists() else "Build the demo", on_click=open_demo)
        if st.button("Inspect one image", icon=":material/image_search:"):
            st.switch_page("app_pages/inspect_image.py")
    st.caption(f"The workspace will be {literal(session.current().root)}.")


def next_step(counts: Summary, model: str | None) -> None:
    unlabelled = counts.count(status="ok", label_state="unlabelled")
    waiting = counts.by("label", status="ok", split=None, left_out=None)
    unsplit = waiting["real"] + waiting["fake"]
    has_both = counts.count(status="ok", label="real") and counts.count(status="ok", label="fake")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**Next**", width="content")
        if has_both and (unsplit or not model):
            job_button(
                f"Retrain with {counted(unsplit, 'new label')}" if model else "Check and train",
                ["run"],
                "run",
            )
        if model:
            review_link("Triage the false positives", "false_positives")
        elif session.model_names():
            st.page_link("app_pages/models.py", label="See the models", icon=":material/deployed_code:")
        if unlabelled:
            review_link(f"Label {counted(unlabelled, 'image')}", "worth_labelling")
        if not has_both:
            st.page_link(
                "app_pages/add_images.py", label="Add both real and fake images", icon=":material/add:"
            )
        elif model and not unsplit:
            job_button("Rescan and retrain", ["run"], "run", primary=False)


def champion_scores(model: str, stored: Stored[Evaluation] | None) -> None:
    if stored is None or (test := stored.value.headline) is None:
        st.caption(f"The champion, {literal(model)}, has no test score yet.")
        if stored is None:
            job_button("Evaluate", ["evaluate"], "evaluate", primary=False)
        return
    dated = " (out of date)" * (not stored.current)
    st.caption(
        f"The champion, {literal(model)}, on the {literal(test.split)} split, with 95% intervals{dated}:"
    )
    show([key_figures(model, test)], "champion")


def list_findings(found: list[Finding]) -> None:
    for number, finding in enumerate(found):
        text, controls = without_commands(finding.sentence)
        params = {"queue": finding.queue} if finding.queue else (finding.images or ImageFilter()).to_params()
        with st.container(horizontal=True, wrap=False):
            st.markdown(f"{MARKS[finding.severity]} {text}", width="stretch")
            st.page_link(f"app_pages/{finding.page}.py", label=":primary[Open]", query_params=params)
        show_controls([control for control in controls if control.page != finding.page], f"finding-{number}")


def totals(counts: Summary) -> str:
    labels, states = counts.by("label", status="ok"), counts.by("label_state", status="ok")
    parts = [f"{labels[label]:,} {label}" for label in ("real", "fake")]
    parts += [f"{states[state]:,} {words}" for state, words in WITHOUT_LABEL.items() if states[state]]
    return f"**{counted(labels.total(), 'image')}**: {', '.join(parts[:-1])} and {parts[-1]}."


def some_images(workspace: Workspace, counts: Summary) -> None:
    """One row, shared by the labels that there are."""
    labels = [label for label in ("real", "fake") if counts.count(status="ok", label=label)] or [NONE]
    wanted = (ImageFilter(label=label) for label in labels)
    gallery(workspace, [row for one in wanted for row in list_images(workspace, one, IMAGES // len(labels))])


def failed_training(workspace: Workspace) -> None:
    for last in recent_runs(workspace, 1):
        if last.outcome == FAILED:
            show_message(f"The last run trained no model. {last.reason}", "no-model", st.warning)


def split_table(counts: Summary) -> None:
    usable = counts.by("split", "label", status="ok")
    splits = sorted({split for split, _ in usable if split}, key=protection)

    def cell(split: str | None, label: str) -> Cell:
        wanted = ImageFilter(split=split or NONE, label=label)
        return (f"{usable[split, label]:,}", wanted) if usable[split, label] else "–"

    rows = [[s or "in no split", *(cell(s, label) for label in ("real", "fake"))] for s in (*splits, None)]
    linked_table(["Split", "Real", "Fake"], rows)
    for state, words in WITHOUT_LABEL.items():
        if count := counts.count(status="ok", label_state=state):
            images_link(f"{count:,} {words}", ImageFilter(label_state=state))
    if unusable := counts.count() - usable.total():
        images_link(f"{unusable:,} unusable or missing", ImageFilter(status="unusable"))


def origin_chart(counts: Summary) -> None:
    figure, targets = go.Figure(), []
    for label, facet in (("real", "source"), ("fake", "generator")):
        largest = counts.by(facet, status="ok", label=label).most_common(MOST_ORIGINS // 2)
        names = [plain(name or f"no {facet}") for name, _ in largest]
        figure.add_bar(x=names, y=[count for _, count in largest], name=label, marker_color=COLOURS[label])
        targets.append(
            [ImageFilter.from_params({"label": label, facet: name or NONE}) for name, _ in largest]
        )
    figure.update_layout(height=280, margin={"t": 0, "b": 0}, barmode="stack", xaxis_type="category")
    linked_chart(figure, targets, "origins")


st.title("Fauxlens")
job_panel()
workspace, busy = session.current(), job_running()
if busy:
    follow_job(workspace, progress_made(workspace))
if not workspace.exists() or not (counts := summary(workspace)).count():
    welcome(busy)
    st.stop()

model = champion(workspace)
st.markdown(totals(counts) + ("" if model else " There is no champion yet."))
if not model:
    some_images(workspace, counts)
    failed_training(workspace)
found, evaluation = findings(workspace), stored_evaluation(workspace, model) if model else None
current = all(finding.current for finding in found) and (not evaluation or evaluation.current)
if not (current or busy):
    out_of_date("Update the results", ["audit", "update"])
if model:
    champion_scores(model, evaluation)
next_step(counts, model)
st.subheader("Findings")
list_findings(found)
st.subheader("Data")
table, chart = st.container(key="row-data").columns([2, 3])
with table:
    split_table(counts)
with chart:
    origin_chart(counts)
if model:
    some_images(workspace, counts)
