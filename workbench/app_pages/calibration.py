"""Whether a model's probabilities mean what they say, and the choice of its threshold."""

import streamlit as st

from core.audits.evaluation.curves import POLICIES
from core.audits.evaluation.measure import is_external
from core.models.registry import with_threshold
from core.reporting import calibration as view
from workbench.widgets import session
from workbench.widgets.filter_bar import choose, choose_model
from workbench.widgets.jobs import job_button, job_panel
from workbench.widgets.results import show, shown_evaluation
from workbench.widgets.text import literal

AIMS = {
    "balanced": "Balance the two errors",
    "f1": "Best F1",
    "fpr": "Limit false positives",
    "recall": "Reach a recall",
    "fixed": "Set it by hand",
}
TARGETS = {
    "fpr": ("Flag at most this share of reals", 0.05),
    "recall": ("Recall of at least", 0.9),
    "fixed": ("Threshold", 0.5),
}

st.title("Calibration")
workspace, model = session.workspace(), choose_model()
job_panel()
stored = shown_evaluation(model)
evaluation = stored.value
show(view.overview(evaluation), "overview")
if splits := {result.split: result for result in evaluation.tests + evaluation.splits if result.calibrated}:
    split = choose("split", splits)
    show(view.diagram(model, splits[split]), f"diagram-{split}")

st.header("Threshold", anchor=False)
if not (points := {point.policy: point for point in evaluation.operating_points}):
    st.info("Choosing a threshold needs real and fake validation images that this model has scored.")
    st.stop()
st.caption("Only validation images are used here, so that the test scores stay honest.")
policy = st.segmented_control("Aim", AIMS, default="balanced", format_func=AIMS.__getitem__, required=True)
if policy in TARGETS:
    label, usual = TARGETS[policy]
    targets = [float(name.partition(":")[2]) for name in POLICIES if name.startswith(f"{policy}:")]
    policy += f":{st.select_slider(label, targets, usual, format_func=lambda v: f'{100 * v:g}%', width=520)}"
if (point := points.get(policy)) is None:
    st.warning(view.unsupported(evaluation, policy))
    st.stop()
show(view.operating_point(evaluation, point), "threshold")

st.subheader("What a flag is worth", anchor=False)
show([view.worth(point.recall, point.false_positive_rate)], "worth")

if not is_external(workspace, model):
    tip = "Makes a new model; this one stays as it is." if stored.current else "Evaluate again first."
    if st.button("Adopt this threshold", type="primary", help=tip, disabled=not stored.current):
        st.session_state.adopted = model, with_threshold(workspace, model, policy)
    parent, made = st.session_state.get("adopted", (None, None))
    if parent == made == model:
        st.info("The model already has this threshold.")
    elif parent == model:
        st.success(f"Saved as the new model **{literal(made)}**. The champion has not changed.")
        with st.container(horizontal=True):
            job_button(
                f"Evaluate {made}", ["evaluate", f"--model={made}"], key="adopted-evaluate", primary=False
            )
            st.page_link("app_pages/models.py", label="Promote it on the Models page")
