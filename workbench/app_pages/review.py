"""Work through a queue, one image at a time, from the keyboard."""

from dataclasses import replace

import streamlit as st

from core.audits.labels import scores_in_sample
from core.manifest.database import reading
from core.manifest.filters import ImageFilter
from core.manifest.summary import summary
from core.review.queues import KINDS, Queue
from core.review.summary import agreement
from workbench.widgets import session
from workbench.widgets.filter_bar import facet_pickers, narrow_margins, other_conditions, picker
from workbench.widgets.jobs import job_button, job_panel
from workbench.widgets.labelling.triage import triage

FACETS = ("split", "generator", "source")

workspace = session.workspace()
wanted = ImageFilter.from_params(st.query_params.to_dict())
counts, models = summary(workspace), session.model_names()
if not st.query_params.get("queue"):
    first = "false_positives" if models else "wrong_labels"
    st.query_params["queue"] = (
        "worth_labelling" if counts.count(status="ok", label_state="unlabelled") else first
    )
kind = st.query_params["queue"]
# A filter shows scores only where it asks for them, since what is picked by score can only train.
default = models[0] if models and kind != "filter" else ""
wanted = replace(wanted, model=wanted.model or default or None)
uses_model = kind not in ("second_review", "disagreements")

narrow_margins()
with st.container(horizontal=True):
    picker(
        "queue",
        KINDS,
        default=next(iter(KINDS)),
        words=lambda k: KINDS[k].title if k in KINDS else k,
        width=210,
    )
    if models and uses_model:
        picker("model", models, default=default, width=250)
    facet_pickers(counts, *FACETS)
other_conditions(workspace, wanted, (*FACETS, "model", "status"))

if kind in KINDS and KINDS[kind].needs_model and not wanted.model:
    st.info("This queue needs a model, and there is none yet. Worth labelling works without one.")
    st.page_link("app_pages/overview.py", label="Train one from Home", icon=":material/model_training:")
    st.stop()
queue = Queue(kind, wanted if uses_model else replace(wanted, model=None), session.reviewer())

about = KINDS[kind].about
if not uses_model:
    about += f" {agreement(workspace).sentence}"
elif wanted.model and wanted.split in (None, "train") and kind not in ("flagged", "worth_labelling"):
    with reading(workspace) as connection:
        if scores_in_sample(connection, wanted.model):
            about += " This model has no out-of-fold scores, so it hides errors among its training images."
triage(workspace, queue, about)

if kind in ("flagged", "worth_labelling") and wanted.model:
    job_button("Score newly added images", ["evaluate", f"--model={wanted.model}"], "score", primary=False)
    job_panel()
