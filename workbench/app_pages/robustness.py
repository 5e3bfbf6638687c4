"""How a model's calls hold up under compression, resizing, filters and sharing."""

import streamlit as st

from core.audits.evaluation.measure import is_external
from core.audits.robustness.audit import LIMIT, MOST_IMAGES, stored_robustness
from core.reporting import robustness as view
from workbench.widgets import session
from workbench.widgets.filter_bar import choose_model
from workbench.widgets.jobs import job_button, job_panel, kept
from workbench.widgets.results import show, shown_result

st.title("Robustness")
workspace = session.workspace()
with st.container(horizontal=True, vertical_alignment="bottom"):
    model = choose_model()
    last = stored_robustness(workspace, model)
    usual = last.value.limit if last else LIMIT
    limit = st.number_input(
        "Test images to edit", 2, MOST_IMAGES, usual, 50, width=180, **kept(f"limit-{model}-{usual}")
    )
    tools = st.container(width="content")
if is_external(workspace, model):
    st.info("This model is a table of scores, so it cannot score edited images. Choose another.")
    st.stop()
job_panel()
args = ["audit", "robustness", f"--model={model}", f"--limit={limit}"]
stored = shown_result(last, "Audit robustness", args)
audit = stored.value
if stored.current:
    with tools:
        job_button("Audit again", args, key="again", primary=False)
show(view.overview(audit), "overview")

st.header("The images that flip", anchor=False)
outcomes = {o.title: o for o in sorted(audit.outcomes, key=lambda outcome: -(outcome.flipped.hits or 0))}
edit = st.selectbox(
    "Edit", outcomes, format_func=lambda title: f"{title} ({outcomes[title].flipped.basis})", width=360
)
st.caption("Shown untouched, with the scores that they had untouched.")
show(view.flips(audit, outcomes[edit]), "flips")
