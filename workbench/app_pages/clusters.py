"""Duplicate clusters, worst first, with the decisions that a person can make about them."""

import uuid
from collections.abc import Callable
from functools import partial
from html import escape
from math import ceil
from pathlib import PurePath

import streamlit as st

from core.curation.duplicates import clusters, separations
from core.curation.duplicates.clusters import Cluster, ClusterMember
from core.curation.duplicates.dedupe import unsearched
from core.errors import FauxlensError
from core.manifest import decisions
from core.manifest.database import reading
from core.manifest.filters import ImageFilter
from core.manifest.labels import LABEL_STATES, label_version
from core.palette import COLOURS
from workbench.pictures import picture_url
from workbench.widgets import session
from workbench.widgets.jobs import job_button, job_panel
from workbench.widgets.links import images_link
from workbench.widgets.text import literal

CLUSTERS_A_PAGE = 8
MEMBERS_A_PAGE = 10
STYLE = """<style>
.member {font-size: 12px; line-height: 1.4; overflow-wrap: anywhere}
.member img {width: 100%; aspect-ratio: 1; object-fit: contain; background: #8881; border-bottom: 4px solid}
.member span {opacity: 0.7}
</style>"""
Record = Callable[[str], object]

workspace = session.workspace()
with reading(workspace) as connection:
    seen = label_version(connection)  # a colleague's later decision is disputed, not overruled


def decision(choice: str, shown: dict[int, int]) -> Record:
    return lambda action: decisions.decide(
        workspace, shown, choice, session.reviewer(), "clusters", action=action, seen=seen
    )


def separation(different: list[int], rest: list[int]) -> Record:
    return lambda action: separations.separate(workspace, different, rest, session.reviewer(), action)


def act(key: str, choices: dict[str, Record]) -> None:
    """Record a menu's choice, for the images that were shown with it."""
    choice, action = st.session_state[key], uuid.uuid4().hex
    try:
        choices[choice](action)
    except FauxlensError as error:
        st.toast(literal(error))
    else:
        st.session_state.cluster_action = action
        st.toast(f"Recorded: {choice.lower()}.")


def undo(action: str) -> None:
    """An action is either decisions or a separation; undoing the other kind changes nothing."""
    decisions.undo(workspace, action, session.reviewer())
    separations.rejoin(workspace, action, session.reviewer())
    if st.session_state.get("cluster_action") == action:
        del st.session_state.cluster_action


def menu(label: str, key: str, choices: dict[str, Record]) -> None:
    if choices:
        st.menu_button(label, list(choices), key=key, on_click=partial(act, key, choices))


def offset(total: int, size: int, key: str) -> int:
    return (st.pagination(ceil(total / size), key=key) - 1) * size if total > size else 0


def picture(sha256: str, label: str | None = None) -> str:
    return (
        f'<a href="{picture_url(workspace, sha256, "original")}" target="_blank">'
        f'<img src="{picture_url(workspace, sha256)}" style="border-color: {COLOURS[label]}"></a>'
    )


def show_member(member: ClusterMember, everyone: dict[int, int], included: dict[int, int]) -> None:
    declared = member.declared_splits and member.declared_splits != member.splits
    facts = (
        f"{member.files:,} identical files" if member.files > 1 else None,
        f"declared: {member.declared_splits}" if declared else None,
        member.left_out and f"left out: {member.left_out}",
        f"{member.width}×{member.height} {member.format}",
        member.evidence,
        "/".join(PurePath(member.path).parts[-3:]),
    )
    details = "<br>".join(escape(fact) for fact in facts if fact)
    headline = " · ".join(filter(None, (member.label or LABEL_STATES[member.label_state], member.splits)))
    st.html(
        f'<div class="member" title="{escape(member.path)}">{picture(member.sha256, member.label)}'
        f"<b>{escape(headline)}</b><br><span>{details}</span></div>"
    )
    this = {member.image_id: member.picture_id}
    others = {image: content for image, content in included.items() if image != member.image_id}
    choices = {"Label real": decision("real", this), "Label fake": decision("fake", this)}
    if member.image_id in included:
        choices["Exclude"] = decision("exclude", this)
        if others:
            choices = {"Keep only this one": decision("exclude", others), **choices}
    if len(everyone) > 1:
        choices["Not a duplicate"] = separation([member.picture_id], list(everyone.values()))
    menu("This image", f"member-{member.image_id}-{member.picture_id}", choices)


def show_cluster(cluster: Cluster) -> None:
    contents = clusters.contents(workspace, cluster.id)
    everyone = {image: content for image, content, _ in contents}
    included = {image: content for image, content, excluded in contents if not excluded}
    with st.container(horizontal=True, vertical_alignment="center"):
        images_link(f"**Cluster {cluster.id}** · {cluster.files:,} files", ImageFilter(cluster=cluster.id))
        if cluster.leaking:
            st.badge("leaks across splits", color="red")
        elif cluster.across:
            st.badge("declared in two splits", color="orange")
        if cluster.conflicting:
            st.badge("conflicting labels", color="violet")
        st.space("stretch")
        every = {"Label all real": "real", "Label all fake": "fake", "Exclude all": "exclude"}
        choices = {label: decision(choice, included) for label, choice in every.items() if included}
        if len(everyone) > 1:
            choices["Not duplicates"] = separation(list(everyone.values()), [])
            menu("Whole cluster", f"cluster-{hash(tuple(contents))}", choices)
    start = offset(cluster.contents, MEMBERS_A_PAGE, f"members-{cluster.id}")
    with st.container(horizontal=True):
        for member in clusters.members(workspace, cluster.id, start, MEMBERS_A_PAGE):
            with st.container(width=170, gap="xsmall"):
                show_member(member, everyone, included)


def show_separations(total: int) -> None:
    for made in separations.separations(workspace, offset(total, 5, "separations"), 5):
        with st.container(horizontal=True, vertical_alignment="center"):
            for sha256 in made.sha256s[:6]:
                st.html(f'<div class="member">{picture(sha256)}</div>', width=90)
            st.caption(literal(f"{len(made.sha256s):,} images, by {made.reviewer}, {made.created_at[:10]}"))
            st.button("Undo", key=f"rejoin-{made.action}", on_click=undo, args=(made.action,))


st.title("Clusters")
st.html(STYLE)
job_panel()
found, waiting = clusters.duplicates(workspace), unsearched(workspace)
if found.clusters or not waiting:
    st.markdown(found.sentence)
if waiting:
    st.info(f"{waiting:,} images have not been searched for cropped, mirrored and other edited copies.")
    job_button("Find duplicates", ["dedupe"], "dedupe")
if found.leaking:
    st.warning(
        f"{found.leaking:,} of the clusters are in more than one split now, which flatters every score."
    )
    job_button("Repair the splits", ["split"], "split")

with st.container(horizontal=True, vertical_alignment="center"):
    kind = "all"
    if found.clusters:
        kinds = list(clusters.KINDS)
        kind = st.segmented_control(
            "Show",
            kinds,
            default=kind,
            required=True,
            key="kind",
            bind="query-params",
            label_visibility="collapsed",
        )
    st.space("stretch")
    if last := st.session_state.get("cluster_action"):
        st.button(
            "Undo my last decision", icon=":material/undo:", key=f"undo-{last}", on_click=undo, args=(last,)
        )

total = clusters.count(workspace, kind)
listing = st.container()
start = offset(total, CLUSTERS_A_PAGE, f"page-{kind}")
for cluster in clusters.by_harm(workspace, kind, start, CLUSTERS_A_PAGE):
    with listing.container(border=True):
        show_cluster(cluster)
if found.clusters and not total:
    st.caption("There is no cluster of this kind.")

if separated := separations.count(workspace):
    with st.expander(f"Marked as not duplicates ({separated:,})"):
        show_separations(separated)
