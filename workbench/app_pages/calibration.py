"""Whether a model's probabilities mean what they say, and the choice of its threshold."""

import streamlit as st

from core.audits.evaluation.curves import POLICIES
from core.audits.evaluation.measure import is_external
from core.detectors.calibration import Calibration
from core.models.registry import card, is_added, with_threshold
from core.reporting import calibration as view
from workbench.widgets import session
from workbench.widgets.filter_bar import choose, choose_model
from workbench.widgets.jobs import job_button, job_panel, job_running, kept, start_job
from workbench.widgets.promotion import promote_button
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
policy = st.segmented_control(
    "Aim", AIMS, default="balanced", format_func=AIMS.__getitem__, required=True, **kept("aim")
)
if policy in TARGETS:
    label, usual = TARGETS[policy]
    targets = [float(name.partition(":")[2]) for name in POLICIES if name.startswith(f"{policy}:")]
    target = st.select_slider(
        label, targets, usual, lambda v: f"{100 * v:g}%", width=520, **kept(f"aim-{policy}")
    )
    policy += f":{target}"
if (point := points.get(policy)) is None:
    st.warning(view.unsupported(evaluation, policy))
    st.stop()
show(view.operating_point(evaluation, point), "threshold")

st.subheader("What a flag is worth", anchor=False)
show([view.worth(point.recall, point.false_positive_rate)], "worth")

if is_external(workspace, model):
    st.stop()
if is_added(workspace, model) and card(workspace, model).calibration == Calibration():
    tip = "Makes a new model whose probabilities are fitted to validation, with this aim for its threshold."
    command = ["models", "calibrate", f"--threshold={policy}", model]
    job_button("Calibrate this detector", command, "calibrate", primary=False, tip=tip)
if (evaluation.threshold, card(workspace, model).policy) == (point.threshold, policy):
    st.info("The model already has this threshold.")
    st.stop()
made = st.session_state.get("adopted", {}).get((workspace, model, policy, point.threshold))
if made in session.model_names():
    st.success(f"This threshold is saved as the model **{literal(made)}**.")
    promote_button(made)
else:
    tip = "Makes a new model, and evaluates it." if stored.current else "Evaluate again first."
    if st.button(
        "Adopt this threshold", type="primary", help=tip, disabled=job_running() or not stored.current
    ):
        made = with_threshold(workspace, model, policy)
        st.session_state.setdefault("adopted", {})[workspace, model, policy, point.threshold] = made
        start_job(f"Evaluate {made}", ["evaluate", f"--model={made}"], "adopt")
