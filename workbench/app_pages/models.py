"""The champion, the other models and their history; drift; and the log of each run."""

from typing import Any

import streamlit as st

from core.audits.drift import Batch, batch_images, drift
from core.audits.evaluation.headlines import measured_models
from core.detectors.recipes import RECIPES
from core.errors import FauxlensError
from core.manifest.runs import recent_runs
from core.models import history, promotion
from core.models.budget import budget_limit
from core.models.deletion import delete_model
from core.models.model import Card
from core.models.registry import card, is_added
from core.models.spot_checks import spot_check_images
from core.reporting import budget, charts
from core.reporting.models import CAUSES, HEADLINE_COLUMNS, check_rows, facts, headline_cells, role
from workbench.widgets import session
from workbench.widgets.commands import without_commands
from workbench.widgets.curves import show_curves
from workbench.widgets.filter_bar import choose_model
from workbench.widgets.jobs import job_button, job_panel, job_running, kept, show_message
from workbench.widgets.links import images_button, linked_table, open_images
from workbench.widgets.promotion import evaluate_champion, promote_button
from workbench.widgets.text import literal

RUNS, LISTED = 20, 10_000
TONES = {"passed": st.success, "refused": st.error, "worse": st.error, "too few to tell": st.warning}


def when(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def show_model(name: str) -> None:
    found = history.details(workspace, name)
    made, judged = st.container(key="row-details").columns((2, 3), gap="large")
    with made:
        st.markdown(
            "  \n".join(f":gray[{key.capitalize()}:] {literal(v)}" for key, v in facts(found).items())
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            if found.entry.runnable:
                promote_button(name)
            job_button("Evaluate", ["evaluate", f"--model={name}"], f"evaluate-{name}", primary=False)
            if not found.entry.is_champion and st.button(
                "Delete", key=f"delete-{name}", disabled=job_running()
            ):
                confirm_deletion(name)
    with judged:
        if not found.gates:
            st.caption("It has not been through the gate.")
        for gate in found.gates[:3]:
            result = gate.judgement
            reason, _ = without_commands(f"{result.reason[0].upper()}{result.reason[1:]}.")
            TONES[result.outcome](
                f"**Against {literal(gate.rival)}: {result.outcome}** ({when(gate.created_at)} UTC). {reason}"
            )
            if rows := check_rows(result):
                linked_table(("Measure", f"Minus {gate.rival} (95% interval)", "Images", "Result"), rows)
    if found.entry.runnable:
        show_curves(Card.model_validate(found.card))


@st.dialog("Delete this model?")
def confirm_deletion(name: str) -> None:
    st.markdown(f"**{literal(name)}** is deleted for good, with its scores and results. All decisions stay.")
    if st.button("Delete it", type="primary"):
        try:
            delete_model(workspace, name)
        except FauxlensError as error:
            st.error(without_commands(str(error))[0])
        else:
            st.rerun()


def drift_chart(batches: list[Batch]) -> dict[str, Any]:
    names = [batch.name for batch in batches]
    traces = [
        charts.estimates(field, names, [getattr(batch, field) for batch in batches], colour)
        for field, colour in zip(("flagged", "unsure"), charts.OTHERS, strict=False)
    ]
    share = charts.axis("share of images", charts.PERCENT)
    return charts.figure(traces, {"type": "category"}, share, scattermode="group", scattergap=0.8)


def show_drift(name: str) -> None:
    found = drift(workspace, name)
    show_message(found.sentence, "drift", st.warning if found.drifting else st.markdown)
    if len(found.batches) > 1:
        st.plotly_chart(drift_chart(found.batches), config={"displayModeBar": False})
        st.caption("Both shares also move with the share of fakes. The test for drift allows for that.")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            day = st.selectbox("Added", [batch.name for batch in reversed(found.batches)], width=200)
            ids = batch_images(workspace, name, day, LISTED)
            images_button("See them, unsure first", workspace, ids, f"Drift: {day}", key=f"drift-{day}")


def show_budget(name: str) -> None:
    try:
        limit = budget_limit(workspace, name)
    except FauxlensError as error:  # the log of runs below must still show
        st.error(literal(str(error)))
        return
    if limit is None:
        st.caption(budget.NO_BUDGET)
        return
    saved = card(workspace, name)
    shown = limit.enough and limit.allows(saved.threshold)
    (st.markdown if shown else st.warning)(literal(budget.sentence(name, saved, limit)))
    for column, (title, sample) in zip(st.columns(2), budget.samples(limit).items(), strict=True):
        with column:
            rate = sample.flagged(saved.threshold)
            st.markdown(f":gray[{title}]  \n{f'{rate} are flagged.' if len(sample) else 'None yet.'}")
            if len(sample) and st.button("See them, by score", key=title, icon=":material/grid_view:"):
                open_images(spot_check_images(workspace, name, title, sample))


st.title("Models")
workspace = session.workspace()
entries, current = measured_models(workspace), promotion.champion(workspace)
if current.model is None:
    choice = "Choose one below, or train one." if any(e.runnable for e in entries) else "Train one."
    st.info(f"There is no champion yet. {choice} Training needs labelled images of both kinds.")
else:
    rule = "A challenger replaces it only by passing the gate, on images that neither trained on."
    if current.pinned:
        rule = "A rollback has pinned it: no challenger replaces it until it is released."
    elif is_added(workspace, current.model):
        rule = "It is your own detector, so retraining never replaces it."
    st.markdown(f"**{literal(current.model)}** is champion. {rule}")
with st.container(horizontal=True, vertical_alignment="bottom"):
    usual = "The champion's" if current.model else "The default"
    recipe = st.selectbox("Recipe", RECIPES, None, placeholder=usual, width=200, **kept("train-recipe"))
    job_button(
        "Retrain" if current.model else "Train",
        ["run", f"--recipe={recipe}"] if recipe else ["retrain"],
        "retrain",
        icon=":material/model_training:",
        tip=RECIPES[recipe].summary if recipe else None,
    )
    before = promotion.predecessor(workspace)
    if before and st.button(
        f"Roll back to {literal(before)}",
        key=f"back-{before}",
        icon=":material/undo:",
    ):
        promotion.rollback(workspace, before)
        evaluate_champion(before)
    if current.pinned and st.button("Release the pin", icon=":material/lock_open:"):
        promotion.release(workspace)
        st.rerun()
job_panel()

if entries:
    titles = [title[0].upper() + title[1:] for title in HEADLINE_COLUMNS]
    linked_table(
        ("Model", "Role", "Recipe", *titles, "Gate"),
        [(e.model, role(e), e.recipe, *headline_cells(e.headline), e.gate or "") for e in entries],
    )
    st.subheader("Details")
    show_model(choose_model())
if current.model:
    st.subheader("False-positive budget")
    show_budget(current.model)
    st.subheader("Drift")
    show_drift(current.model)
if changes := history.changes(workspace, RUNS):
    st.subheader("Changes of champion")
    linked_table(
        ("When (UTC)", "Champion", "How", "Before"),
        [(when(c.created_at), c.model, CAUSES[c.cause], c.previous or "") for c in changes],
    )
if runs := recent_runs(workspace, RUNS):
    st.subheader("Runs")
    for number, run in enumerate(runs):
        with st.expander(f"{when(run.started_at)} UTC · {run.command} · **{run.outcome}**"):
            show_message(run.reason or "", f"run-{number}")
            st.code(run.log or "", language=None, wrap_lines=True)
