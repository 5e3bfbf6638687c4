"""The evidence about one image, as Inspect and triage show it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

import plotly.graph_objects as go
import streamlit as st

from core.audits import inspection
from core.detectors.forensics import drawing
from core.errors import FauxlensError
from core.imaging.loader import DecodedImage
from core.imaging.provenance import read_provenance
from core.models import bundles, registry
from core.models.model import Model, unsure_band
from core.palette import COLOURS
from core.parallel import batched
from core.reporting import evidence as words
from core.workspace import Workspace
from workbench.widgets.text import literal

T = TypeVar("T")

CHART = {"height": 300, "margin": {"l": 0, "r": 10, "t": 10, "b": 0}, "showlegend": False}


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


@dataclass(frozen=True)
class Evidence:
    """One image's panels. `key` is its SHA-256, under which their results are kept."""

    picture: DecodedImage
    model: Model | None
    key: str
    data: bytes

    def _by_model(self, compute: Callable[[Model, DecodedImage], T]) -> T | None:
        """A result of the model; or None, under the reason why there is none."""
        if (model := self.model) is None:
            st.caption("This needs a model that can score images.")
            return None
        key = (compute.__name__, self.key, model.name, str(model.card.created_at))
        try:
            return cast(T, _cached(key, lambda: compute(model, self.picture)))
        except FauxlensError as error:
            st.warning(literal(error))
            return None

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
        st.subheader(words.headline(verdict), anchor=False)
        st.markdown(literal(words.meaning(verdict)))
        flags = words.against_threshold(self.model.name, self.model.card.threshold, verdict)
        st.caption(literal(f"{flags} A score supports a review; it proves nothing."))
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
        if (evidence := self._by_model(inspection.attention)) is not None:
            st.image(drawing.heat_map(self.picture.image, evidence))
            st.caption(words.ATTENTION)

    def spectrum(self) -> None:
        if signals := self._signals():
            profile = signals.spectrum.profile
            line = go.Scatter(y=profile, mode="lines", line_color="#1d9a9a", hoverinfo="skip")
            figure = go.Figure(line).update_yaxes(title="amount of detail", showticklabels=False)
            ends = [len(profile) * 0.1, len(profile) * 0.9]
            _chart(
                figure.update_xaxes(tickvals=ends, ticktext=["large shapes", "finest"]),
                f"spectrum-{self.key}",
            )
            st.caption(words.detail(signals))

    def residual(self) -> None:
        if signals := self._signals():
            st.image(drawing.residual_map(signals.residual.values))
            st.caption(words.grain(signals))

    def geometry(self) -> None:
        if signals := self._signals():
            st.image(drawing.lines_and_light(signals.image, signals.perspective, signals.light))
            st.caption(words.lines_and_light(signals))

    def stability(self) -> None:
        if (verdicts := self._by_model(inspection.stability)) is None or self.model is None:
            return
        marker = {"size": 12, "color": [COLOURS[verdict.predicted] for verdict in verdicts.values()]}
        probabilities = [verdict.probability for verdict in verdicts.values()]
        figure = go.Figure(go.Scatter(x=probabilities, y=list(verdicts), mode="markers", marker=marker))
        figure.add_vrect(*unsure_band(self.model.card.threshold), fillcolor="#8882", line_width=0)
        figure.add_vline(self.model.card.threshold, line_dash="dot", line_color=COLOURS[None])
        figure.update_xaxes(title="score", range=[-0.04, 1.04], tickformat=".0%")
        _chart(figure.update_yaxes(autorange="reversed"), f"stability-{self.key}")
        st.caption(
            f"{words.stability(verdicts)} A score in the grey band is too near the threshold to trust."
        )

    def provenance(self) -> None:
        found = read_provenance(self.data, self.picture)
        for sentence in words.origin(found, self.picture):
            (st.caption if sentence == words.METADATA else st.markdown)(literal(sentence))
        if "parameters" in found:
            st.code(found["parameters"], language=None, wrap_lines=True, height=140)


PANELS = {
    "Where the model looked": Evidence.attention,
    "Grain": Evidence.residual,
    "Lines and light": Evidence.geometry,
    "Fine detail": Evidence.spectrum,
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
