"""The server's side of a labelling component: it records the actions that arrive, and acknowledges them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st
from pydantic import TypeAdapter, ValidationError

from core.errors import FauxlensError, UsageError
from core.manifest.inputs import digest
from core.palette import COLOURS
from core.review.actions import Action, ReviewSettings, record
from core.review.reviewers import name_key
from core.workspace import Workspace
from workbench.pictures import picture_url
from workbench.widgets import session

_ACTION = TypeAdapter(Action)


@dataclass
class LabellingComponent:
    """One reviewer's component on one queue. `key` tells it from any other."""

    workspace: Workspace
    reviewer: str
    queue: str
    key: str
    follow: Callable[[Action], None] = lambda _: None
    """Told of each action once it is recorded."""
    acknowledged: list[str] = field(default_factory=list)
    message: tuple[int, str] = (0, "")

    def mount(self, view: str, data: Callable[[], dict[str, Any]], **triggers: Callable[[], None]) -> Any:
        """Draw `view`.js. `data` is read after the acknowledgements, so that it reflects all of them."""
        shared = {
            "acknowledged": self.acknowledged[-200:],
            "message": self.message,
            "queue": self.queue,
            "owner": digest(self.workspace.root, name_key(self.reviewer)),
            "browser": session.browser_id(),
            "name": self.reviewer,
            "reviewer": st.session_state.get("reviewer"),
            "causes": self.workspace.settings("review", ReviewSettings).causes,
            "colours": {label: COLOURS[label] for label in ("real", "fake")},
            "demo": session.in_demo(),
            "originals": picture_url(self.workspace, "", "original"),
            "thumbnails": picture_url(self.workspace, ""),
        }
        script = "\n".join(_source(f"{name}.js") for name in ("component", "viewer", view))
        component = st.components.v2.component(f"fauxlens_{view}", css=_source("labelling.css"), js=script)
        callbacks: dict[str, Any] = {f"on_{name}_change": act for name, act in triggers.items()}
        return component(key=self.key, data=shared | data(), on_outbox_change=self._receive, **callbacks)

    def _receive(self) -> None:
        for sent in (st.session_state[self.key].get("outbox") or {}).get("actions", ()):
            if sent["id"] in self.acknowledged:
                continue
            try:
                action = _ACTION.validate_python(sent)
                if disputed := record(self.workspace, self.reviewer, action):
                    self.tell(f"Someone else has just decided otherwise on {disputed:,}: see Disagreements.")
                self.follow(action)
            except (
                UsageError,
                ValidationError,
            ) as error:  # it can never succeed, and must not block the rest
                self.tell(str(error))
            except FauxlensError as error:  # a full disk, say: the browser keeps the action and tries again
                self.tell(str(error))
                return
            self.acknowledged.append(sent["id"])

    def tell(self, text: str) -> None:
        self.message = (self.message[0] + 1, text)


def open_component(workspace: Workspace, queue: str) -> tuple[LabellingComponent, bool]:
    """This tab's component for a queue, and whether it is new: it was not on the page that was drawn last."""
    reviewer = session.reviewer()
    key = f"labelling-{digest(workspace.root, reviewer, session.undo_prefix(), queue)}"
    if new := key not in st.session_state or st.session_state.labelling.key != key:
        st.session_state.labelling = LabellingComponent(workspace, reviewer, queue, key)
    return st.session_state.labelling, new


@cache
def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
