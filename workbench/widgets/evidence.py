"""The evidence about one image, as Inspect and triage show it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from core.audits import inspection
from core.detectors.forensics import drawing
from core.imaging.loader import DecodedImage
from core.imaging.provenance import GENERATED, read_provenance
from core.models import bundles, registry
from core.models.model import Model, unsure_band
from core.palette import COLOURS
from core.parallel import batched
from core.workspace import Workspace
from workbench.widgets.text import literal

T = TypeVar("T")

CHART = {"height": 300, "margin": {"l": 0, "r": 10, "t": 10, "b": 0}, "showlegend": False}
CREDENTIALS = {
    "trusted": "intact, and from a trusted signer",
    "valid": "intact, but from a signer that cannot be vouched for",
    "invalid": "invalid",
    "remote": "stored on another server, and were not fetched",
    "unreadable": "present but unreadable",
}


@st.cache_resource(max_entries=2, show_spinner="Loading the model")
def _load(folder: str, created_at: str) -> Model:
    return bundles.read(Path(folder))


def load_model(workspace: Workspace, name: str | None) -> Model:
    """A model, loaded once for every tab. None is the champion, or else the starter."""
    folder = registry.folder(workspace, name)
    return _load(str(folder), str(bundles.read_card(folder).created_at))


@st.cache_data(max_entries=48, show_spinner="Working it out")
def _cached(key: tuple[str, ...], _compute: Callable[[], object]) -> object:
    return _compute()


def percent(probability: float) -> str:
    """A probability that never rounds to certainty."""
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


@dataclass(frozen=True)
class Evidence:
    """One image's panels. `key` is its SHA-256, under which their results are kept."""

    picture: DecodedImage
    model: Model | None
    key: str
    data: bytes

    def _by_model(self, compute: Callable[[Model, DecodedImage], T]) -> T | None:
        if (model := self.model) is None:
            return None
        key = (compute.__name__, self.key, model.name, str(model.card.created_at))
        return cast(T, _cached(key, lambda: compute(model, self.picture)))

    def _signals(self) -> inspection.Signals | None:
        found = cast(
            inspection.Signals | None, _cached((self.key,), lambda: inspection.signals(self.picture))
        )
        if found is None:
            st.caption("The image is too small to measure.")
        return found

    def verdict(self) -> None:
        """The score in plain words, then the scores of the model's parts."""
        if self.model is None or (verdict := self._by_model(Model.score_picture)) is None:
            return
        chance = percent(verdict.probability)
        if verdict.unsure:
            st.subheader("Unsure", anchor=False)
            st.markdown(f"It scores {chance} fake, but do not rely on that: it is {verdict.reason}.")
        else:
            flagged = verdict.predicted == "fake"
            # A threshold away from 50% can pass an image that is more likely fake, or the reverse.
            likely = flagged == (verdict.probability >= 0.5)
            title = f"Likely {verdict.predicted}" if likely else "Flagged" if flagged else "Not flagged"
            st.subheader(title, anchor=False)
            st.markdown(f"The model puts the chance that this image is generated at **{chance}**.")
        st.caption(
            f"{literal(self.model.name)} calls an image fake from {self.model.card.threshold:.0%}. "
            "A score supports a review; it proves nothing."
        )
        if read_provenance(self.data, self.picture).get("hint") == "fake":
            st.warning("The file's own metadata says that it was generated. See Provenance below.")
        if members := self._by_model(inspection.member_probabilities):
            st.dataframe(
                [{"Part": name, "Fake": 100 * probability} for name, probability in members.items()],
                column_config={
                    "Fake": st.column_config.ProgressColumn(
                        format="%.0f%%", min_value=0, max_value=100, color=COLOURS["fake"]
                    )
                },
                height="content",
            )

    def attention(self) -> None:
        if (evidence := self._by_model(inspection.attention)) is None:
            st.caption("This needs a model.")
            return
        st.image(drawing.heat_map(self.picture.image, evidence))
        st.caption("Orange regions raise the score towards fake, and blue ones lower it.")

    def spectrum(self) -> None:
        if signals := self._signals():
            profile = signals.spectrum.profile
            line = go.Scatter(
                x=np.linspace(0, 0.5, len(profile) + 1)[1:], y=profile, mode="lines", line_color="#0b6e6e"
            )
            titles = {"xaxis_title": "cycles per pixel", "yaxis_title": "log magnitude, scaled"}
            _chart(go.Figure(line).update_layout(titles), f"spectrum-{self.key}")
            st.caption(
                f"Curvature **{signals.spectrum.curvature:.1e}**. Photos tend to fall smoothly; "
                "upsampling leaves bumps, and so does JPEG."
            )

    def residual(self) -> None:
        if signals := self._signals():
            st.image(drawing.residual_map(signals.residual.values))
            st.caption(
                f"Kurtosis **{signals.residual.kurtosis:.1f}**; even grain has 3. "
                "Dark areas have no grain: smooth, blurred or denoised."
            )

    def geometry(self) -> None:
        if signals := self._signals():
            perspective, light = signals.perspective, signals.light
            st.image(drawing.lines_and_light(signals.image, perspective, light))
            coherence = {1: "coherent", 0: "too few lines to tell", -1: "not coherent"}[perspective.coherence]
            st.caption(
                f"Perspective: **{coherence}** (lines: {len(perspective.lines)}; vanishing points, in pink: "
                f"{len(perspective.points)}). Light: **{'one source' if light.one_source else 'ambiguous'}** "
                f"(spread {light.deviation:.2f} rad); the arrow points to the brighter side."
            )

    def stability(self) -> None:
        if self.model is None or (verdicts := self._by_model(inspection.stability)) is None:
            st.caption("This needs a model.")
            return
        original, *copies = verdicts.values()
        marker = {"size": 12, "color": [COLOURS[verdict.predicted] for verdict in verdicts.values()]}
        probabilities = [verdict.probability for verdict in verdicts.values()]
        figure = go.Figure(go.Scatter(x=probabilities, y=list(verdicts), mode="markers", marker=marker))
        figure.add_vrect(*unsure_band(self.model.card.threshold), fillcolor="#8882", line_width=0)
        figure.add_vline(self.model.card.threshold, line_dash="dot", line_color=COLOURS[None])
        figure.update_xaxes(title="probability of fake", range=[-0.04, 1.04], tickformat=".0%")
        _chart(figure.update_yaxes(autorange="reversed"), f"stability-{self.key}")
        changed = sum(copy.predicted != original.predicted for copy in copies)
        finding = f"**changes** after {changed} of" if changed else "**holds** through all"
        st.caption(f"The call {finding} {len(copies)} recompressions. The grey band is too close to call.")

    def provenance(self) -> None:
        found = read_provenance(self.data, self.picture)
        if not found:
            st.caption("The file says nothing about its origin. Most sites remove such metadata.")
            return
        if "tool" in found:
            st.markdown(f"It carries the settings of the generator **{found['tool']}**.")
            st.code(found["parameters"], language=None, wrap_lines=True, height=140)
        if kind := found.get("source_type"):
            st.markdown(
                "It declares itself **generated**."
                if kind == GENERATED
                else f"It declares the source type {literal(kind)}."
            )
        if state := found.get("c2pa"):
            st.markdown(f"Its content credentials (C2PA) are **{CREDENTIALS.get(state, literal(state))}**.")
        if signer := found.get("c2pa_signer"):
            st.caption(f"Signer: {literal(signer)}")
        if problems := found.get("c2pa_problems"):
            st.caption(f"Problems: {literal(', '.join(problems))}")
        st.caption("Metadata can be forged or removed, and no model sees it.")


PANELS = {
    "Where the model looked": Evidence.attention,
    "Noise residual": Evidence.residual,
    "Lines and light": Evidence.geometry,
    "Spectrum": Evidence.spectrum,
    "Stability": Evidence.stability,
    "Provenance": Evidence.provenance,
}
COLUMNS = 3


def show_evidence(picture: DecodedImage, model: Model | None, *, key: str, data: bytes) -> None:
    """Draw every panel for the picture decoded from `data`, whose SHA-256 is `key`."""
    evidence = Evidence(picture, model, key, data)
    cells = {
        title: cell
        for row in batched(PANELS, COLUMNS)
        for title, cell in zip(row, st.columns(COLUMNS, border=True), strict=True)
    }
    for title, cell in cells.items():
        cell.markdown(f"**{title}**")
    # The panels that run the model come last, so that the others appear at once.
    for title in sorted(PANELS, key=lambda title: PANELS[title] in (Evidence.attention, Evidence.stability)):
        with cells[title]:
            PANELS[title](evidence)


def _chart(figure: go.Figure, key: str) -> None:
    st.plotly_chart(figure.update_layout(CHART), key=key, config={"displayModeBar": False})
