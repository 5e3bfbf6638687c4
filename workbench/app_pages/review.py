"""Work through a queue, one image at a time, from the keyboard."""

from dataclasses import replace

import streamlit as st

from core.audits.labels import scores_in_sample
from core.manifest.database import reading
from core.manifest.filters import ImageFilter, count_images
from core.manifest.summary import summary
from core.reporting.review import describe_agreement
from core.review.queues import KINDS, Queue
from core.review.summary import agreement
from workbench.widgets import session
from workbench.widgets.filter_bar import facet_pickers, other_conditions, picker, url_filter
from workbench.widgets.jobs import job_button, job_panel
from workbench.widgets.labelling.triage import triage
from workbench.widgets.links import review_link

FACETS = ("split", "generator", "source")
FOR_NEW_IMAGES = ("flagged", "worth_labelling")

workspace = session.workspace()
wanted = url_filter(workspace)
counts, models = summary(workspace), session.model_names()
unlabelled = counts.count(status="ok", label_state="unlabelled")
if not st.query_params.get("queue"):
    first = "false_positives" if models else "wrong_labels"
    st.query_params["queue"] = "worth_labelling" if unlabelled else first
kind = st.query_params["queue"]
# A filter shows scores only where it asks for them, since what is picked by score can only train.
default = models[0] if models and kind != "filter" else ""
wanted = replace(wanted, model=wanted.model or default or None)
uses_model = kind not in ("second_review", "disagreements")

with st.container(horizontal=True, key="filters", gap="xsmall"):
    picker(
        "queue",
        KINDS,
        default=next(iter(KINDS)),
        words=lambda k: KINDS[k].title if k in KINDS else k,
    )
    if models and uses_model:
        picker("model", models, default=default)
    facet_pickers(counts, *FACETS)
other_conditions(workspace, wanted, (*FACETS, "model", "status"))

if kind in KINDS and KINDS[kind].needs_model and not wanted.model:
    session.leave_review()
    st.info("This queue needs a model, and there is none yet. Worth labelling works without one.")
    st.page_link("app_pages/overview.py", label="Train one from Home", icon=":material/model_training:")
    review_link("Use the starter model meanwhile", "flagged", replace(wanted, model="starter"))
    st.stop()
queue = Queue(kind, wanted if uses_model else replace(wanted, model=None), session.reviewer())

about = KINDS[kind].about
if kind == "disagreements":
    about += f" {describe_agreement(agreement(workspace))}"
elif uses_model and wanted.model and wanted.split in (None, "train") and kind not in FOR_NEW_IMAGES:
    with reading(workspace) as connection:
        if scores_in_sample(connection, wanted.model):
            about += " This model has no out-of-fold scores, so it hides errors among its training images."

with st.container():
    if kind in FOR_NEW_IMAGES and wanted.model:
        scored = ImageFilter(label_state="unlabelled", model=wanted.model, min_probability=0)
        if unscored := unlabelled - count_images(workspace, scored):
            job_button(
                f"Score the new images ({unscored:,})", ["evaluate", f"--model={wanted.model}"], "score"
            )
            job_panel()
triage(workspace, queue, about)
