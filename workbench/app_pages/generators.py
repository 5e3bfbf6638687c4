"""The train-by-test matrix: how a recipe does on generators that it has not seen."""

import streamlit as st

from core.audits.generators.audit import MOST_SEEDS, stored_generator_audits
from core.audits.store import revision
from core.detectors.recipes import RECIPES
from core.reporting import generators as view
from workbench.widgets import session
from workbench.widgets.download import download_button
from workbench.widgets.filter_bar import choose
from workbench.widgets.jobs import job_button, job_panel
from workbench.widgets.results import STALE, show

DESIGNS = {
    "leave-out": "Leave out each generator",
    "folds": "Leave out each fold of the label table",
    "single": "Train on one, test on all",
}

st.title("Generators")
workspace = session.workspace()
job_panel()
audits = {audit.options.title: audit for audit in stored_generator_audits(workspace)}
if not audits:
    st.info(
        "Detectors often fail on a generator that is new to them. This audit refits a recipe to find out."
    )
with (
    st.expander("Run an audit", expanded=not audits),
    st.container(horizontal=True, vertical_alignment="bottom"),
):
    design = st.selectbox("Design", DESIGNS, format_func=DESIGNS.__getitem__, width=320)
    recipe = st.selectbox("Recipe", RECIPES, width=160)
    seeds = st.number_input("Seeds", 1, MOST_SEEDS, width=130)
    published = st.checkbox("As published", help="No JPEG pass, no repair of leaks, and a threshold of 0.5.")
    args = [f"--design={design}", f"--recipe={recipe}", f"--seeds={seeds}", *["--as-published"] * published]
    job_button("Audit generators", ["audit", "generators", *args], key="generators")
if not audits:
    st.stop()

with st.container(horizontal=True, vertical_alignment="bottom"):
    audit = audits[choose("audit", audits)]
    metric = st.segmented_control(
        "Show", view.METRICS, default="auc", format_func=view.METRICS.__getitem__, required=True
    )
    download_button("CSV", view.as_csv(audit), "generators.csv", "text/csv")
    download_button("LaTeX", view.as_latex(audit, metric), "generators.tex", "text/x-tex")
if audit.revision != revision(workspace):
    st.warning(STALE)
show(view.overview(audit, metric), "overview")
