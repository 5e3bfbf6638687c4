"""A model on every split, and its errors by generator and source with their images."""

import streamlit as st

from core.audits.update import is_small, quick_audits_due
from core.reporting import evaluation as view
from core.reporting.report import report_html
from workbench.widgets import session
from workbench.widgets.download import download_button
from workbench.widgets.filter_bar import choose, choose_model
from workbench.widgets.jobs import job_button, job_panel, job_running
from workbench.widgets.links import review_link
from workbench.widgets.results import show, shown_evaluation

st.title("Evaluation")
workspace = session.workspace()
with st.container(horizontal=True, vertical_alignment="bottom"):
    model = choose_model()
    tools = st.container(horizontal=True)
job_panel()
evaluation = shown_evaluation(model).value
with tools:
    # The download runs the audits that the report lacks. Where that takes long, a job must run them first.
    if quick_audits_due(workspace, model) and (job_running() or not is_small(workspace)):
        job_button("Prepare the report", ["report", f"--model={model}"], "report", primary=False)
    else:
        tip = "One HTML file with every audit of this model. It holds no image and no path."
        download_button("Report", lambda: report_html(workspace, model), f"{model}.html", "text/html", tip)
show(view.overview(evaluation), "overview")
show(view.curves(evaluation), "curves")

if splits := {result.split: result for result in evaluation.tests + evaluation.splits}:
    st.header("One split in detail", anchor=False)
    result = splits[choose("split", splits)]
    show(view.detail(model, result), f"detail-{result.split}")

    st.header("The errors", anchor=False)
    origins = {f"{s.facet} {s.name}": s for s in result.slices if s.facet in ("generator", "source")}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox(
            "Of", sorted(origins), index=None, placeholder="All generators and sources", width=360
        )
        origin = origins.get(chosen or "")
        images = view.measured(model, result.split)
        for title, queue in (
            ("Review false positives", "false_positives"),
            ("Review misses", "false_negatives"),
        ):
            review_link(title, queue, view.narrowed(images, origin) if origin else images)
    show(view.errors(model, result, origin), "errors")
