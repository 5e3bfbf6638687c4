"""The kinds of image on which a model errs more often, each with a queue of its errors."""

import streamlit as st

from core.audits.themes.audit import stored_themes
from core.reporting import themes as view
from core.reporting.blocks import Pictures, Text
from core.wording import counted
from workbench.widgets import session
from workbench.widgets.filter_bar import choose_model
from workbench.widgets.jobs import job_panel
from workbench.widgets.links import review_link
from workbench.widgets.results import show, shown_result
from workbench.widgets.text import literal

st.title("Error themes")
workspace = session.workspace()
model = choose_model()
job_panel()
args = ["audit", "themes", f"--model={model}"]
audit = shown_result(stored_themes(workspace, model), "Find themes", args).value
show([Text(view.lead(audit), "lead")], "lead")

for number, theme in enumerate(audit.themes):
    errors = view.theme_errors(model, theme)
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.subheader(literal(view.title(theme)), anchor=False, width="stretch")
            review_link(f"Review {counted(theme.errors, *view.ERRORS[theme.label])}", "filter", errors)
        show(
            [view.figures(model, theme), Pictures(view.origins(theme).rstrip("."), errors)], f"theme-{number}"
        )
if audit.themes:
    st.caption(view.METHOD)
