"""Two models on the same images, and the import of another detector's scores."""

import streamlit as st

from core.audits.compare import measure_comparison, splits, stored_comparison
from core.audits.evaluation.measure import has_scores
from core.audits.update import is_small
from core.errors import FauxlensError
from core.manifest.filters import ALL_TESTS
from core.models.external import import_predictions
from core.reporting import compare as view
from workbench.widgets import session
from workbench.widgets.commands import without_commands
from workbench.widgets.filter_bar import choose
from workbench.widgets.jobs import job_panel
from workbench.widgets.results import show, shown_result
from workbench.widgets.text import literal
from workbench.widgets.uploads import as_file

st.title("Compare")
workspace = session.workspace()
job_panel()
with st.expander("Import another detector's scores"), st.form("import", border=False):
    upload = st.file_uploader("A table with the columns `path` and `probability` (of fake)")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", "external", width=240)
        threshold = st.number_input("Its threshold", 0.0, 1.0, 0.5, format="%.3f", width=180)
        sent = st.form_submit_button("Import")
    if sent and upload:
        try:
            with as_file(upload) as table:
                st.success(literal(import_predictions(workspace, table, name, threshold).sentence))
        except FauxlensError as error:
            st.error(without_commands(str(error))[0])

if len(names := session.model_names()) < 2:
    st.info("Comparing needs two models. Train another, or import another detector's scores above.")
    st.page_link("app_pages/models.py", label="Models", icon=":material/deployed_code:")
    st.stop()
with st.container(horizontal=True, key="filters"):
    first = choose("model", names, width=0)
    second = choose("versus", [name for name in names if name != first], width=0)
    split = choose(
        "split", splits(workspace), lambda name: "all test sets" if name == ALL_TESTS else name, width=0
    )
if is_small(workspace) and all(has_scores(workspace, model) for model in (first, second)):
    comparison = measure_comparison(workspace, first, second, split)
else:
    args = ["audit", "compare", f"--split={split}", first, second]
    comparison = shown_result(stored_comparison(workspace, first, second, split), "Compare", args).value
show(view.overview(comparison), "overview")
if kinds := {pictures.title: pictures for pictures in view.disagreements(comparison)}:
    st.header("Where they disagree", anchor=False)
    show([kinds[st.selectbox("Show", kinds, width=520)]], "disagreements")
