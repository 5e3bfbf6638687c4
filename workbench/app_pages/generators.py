"""The train-by-test matrix: how a recipe does on generators that it has not seen."""

import json

import streamlit as st

from core.audits.generators.audit import MOST_SEEDS, GeneratorOptions, stored_generator_audits
from core.audits.generators.schemes import Scheme
from core.detectors.recipes import RECIPES
from core.reporting import generators as view
from workbench.widgets import session
from workbench.widgets.download import download_button
from workbench.widgets.filter_bar import choose
from workbench.widgets.jobs import job_button, job_panel, kept
from workbench.widgets.results import out_of_date, show

SCHEMES: dict[Scheme, str] = {
    "leave-out": "Leave out each generator",
    "folds": "Leave out each fold of the label table",
    "single": "Train on one, test on all",
}


def command(options: GeneratorOptions) -> list[str]:
    values = {
        "design": options.scheme,
        "recipe": options.recipe,
        "seeds": options.seeds,
        "limit": options.limit,
    }
    args = [f"--{name}={value}" for name, value in values.items()]
    args += [f"--set={key}={json.dumps(value)}" for key, value in options.settings.items()]
    return ["audit", "generators", *args, *["--as-published"] * options.as_published]


st.title("Generators")
workspace = session.workspace()
job_panel()
audits = {stored.value.options.title: stored for stored in stored_generator_audits(workspace)}
if not audits:
    st.info(
        "Detectors often fail on a generator that is new to them. This audit refits a recipe to find out."
    )
last = next((stored.value.options for stored in audits.values()), GeneratorOptions())
with (
    st.expander("Run an audit", expanded=not audits),
    st.container(horizontal=True, vertical_alignment="bottom"),
):
    scheme = st.selectbox(
        "Hold-out scheme",
        SCHEMES,
        list(SCHEMES).index(last.scheme),
        SCHEMES.__getitem__,
        width=320,
        **kept("scheme"),
    )
    recipes = list(dict.fromkeys([*RECIPES, last.recipe]))
    recipe = st.selectbox("Recipe", recipes, recipes.index(last.recipe), width=160, **kept("recipe"))
    seeds = st.number_input("Seeds", 1, MOST_SEEDS, last.seeds, width=130, **kept("seeds"))
    tip = "No JPEG pass, no repair of leaks, and a threshold of 0.5."
    published = st.checkbox("As published", last.as_published, help=tip, **kept("published"))
    job_button(
        "Audit generators", command(GeneratorOptions(scheme, recipe, published, seeds)), key="generators"
    )
if not audits:
    st.stop()

with st.container(horizontal=True, vertical_alignment="bottom"):
    stored = audits[choose("audit", audits)]
    audit = stored.value
    metric = st.segmented_control(
        "Show", view.METRICS, default="auc", format_func=view.METRICS.__getitem__, required=True
    )
    download_button("CSV", view.as_csv(audit), "generators.csv", "text/csv")
    download_button("LaTeX", view.as_latex(audit, metric), "generators.tex", "text/x-tex")
if not stored.current:
    out_of_date("Audit again", command(audit.options))
show(view.overview(audit, metric), "overview")
