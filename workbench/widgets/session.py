"""What a browser tab is looking at, and who is looking."""

import getpass
import uuid
from urllib.parse import unquote

import streamlit as st
from sqlalchemy import select

from core.manifest.database import reading
from core.manifest.tables.models import ModelRow
from core.pipeline.first_run import has_demo, opens_on_demo
from core.review.reviewers import first_spellings
from core.workspace import Workspace


def in_demo() -> bool:
    return bool(st.session_state.get("demo")) or Workspace.current() == Workspace.demo()


def current() -> Workspace:
    """The workspace on show, which may not exist yet."""
    return Workspace.demo() if in_demo() else Workspace.current()


def workspace() -> Workspace:
    """The workspace on show. Where there is none, the page says what to do and ends."""
    if not current().exists():
        st.info("There are no images here yet.")
        st.page_link("app_pages/add_images.py", label="Add images", icon=":material/add_photo_alternate:")
        st.stop()
    return current()


def reviewer() -> str:
    """The name that decisions carry, spelt as in that reviewer's earlier decisions."""
    name = _given_name() or getpass.getuser()
    if (key := f"spelling-{workspace().root}-{name}") not in st.session_state:
        with reading(workspace()) as connection:
            st.session_state[key] = first_spellings(connection, [name])[name]
    return str(st.session_state[key])


def browser_id() -> str:
    """Begins the id of every action from this browser. The labelling component keeps it in a cookie."""
    known = str(st.context.cookies.get("fauxlens_browser", ""))
    return str(st.session_state.setdefault("browser", known if known.isalnum() else uuid.uuid4().hex[:8]))


def undo_prefix() -> str:
    """People who gave no name share the login name, so each may undo only what their own browser did."""
    return "" if _given_name() else f"{browser_id()}."


def _given_name() -> str:
    return str(st.user.get("name") or st.session_state.get("reviewer", "").strip())


def leave_review() -> None:
    """Return the images that this tab has claimed to the queues."""
    if left := st.session_state.pop("review_session", None):
        left.close()


def model_names() -> list[str]:
    """The champion, then the other models from the newest."""
    with reading(workspace()) as connection:
        return list(
            connection.scalars(
                select(ModelRow.name).order_by(ModelRow.is_champion.desc(), ModelRow.id.desc())
            )
        )


def sidebar() -> None:
    """Draw the reviewer's name and the switch between the demo and the user's own images."""
    own, demo = Workspace.current(), Workspace.demo()
    if "demo" not in st.session_state:
        asked = st.query_params.get("demo") == "1" or opens_on_demo(own)
        st.session_state.demo = asked and has_demo()
    if not st.user.get("name"):
        # A cookie and not the URL, so that a shared link never has someone decide under another's name.
        st.session_state.setdefault("reviewer", unquote(str(st.context.cookies.get("fauxlens_reviewer", ""))))
        st.sidebar.text_input("Reviewer", key="reviewer", placeholder=getpass.getuser())
    if has_demo() and own != demo:
        st.sidebar.toggle("Show the demo", key="demo", on_change=st.query_params.clear)
    if in_demo():
        st.query_params["demo"] = "1"
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption("**Demo.** Its generators are toys, so its scores say nothing about real ones.")
            if own != demo:
                st.button(
                    "Switch to my own images",
                    on_click=show_demo,
                    args=(False,),
                    type="tertiary",
                    icon=":material/swap_horiz:",
                )


def show_demo(shown: bool) -> None:
    st.session_state.demo = shown
    st.query_params.clear()
