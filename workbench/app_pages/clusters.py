"""Duplicate clusters, worst first, with the decisions that a person can make about them."""

import uuid
from collections.abc import Callable
from functools import partial
from html import escape
from math import ceil
from pathlib import PurePath

import streamlit as st

from core.curation.duplicates import clusters, keeping, listing, separations
from core.curation.duplicates.dedupe import unsearched
from core.curation.duplicates.keeping import Copy
from core.curation.duplicates.listing import Cluster, ClusterMember
from core.curation.duplicates.spread import spread
from core.errors import FauxlensError
from core.manifest import decisions
from core.manifest.database import reading
from core.manifest.filters import ImageFilter
from core.manifest.labels import LABEL_STATES, label_version
from core.palette import COLOURS
from core.wording import counted
from workbench.pictures import picture_url
from workbench.widgets import session
from workbench.widgets.jobs import job_button, job_panel
from workbench.widgets.links import images_link
from workbench.widgets.text import literal

CLUSTERS_A_PAGE = 8
MEMBERS_A_PAGE = 10
SPREAD_FROM = 5  # pictures; a smaller cluster is taken in at a glance
STYLE = """<style>
.member {font-size: 12px; line-height: 1.4; overflow-wrap: anywhere}
.member img {width: 100%; aspect-ratio: 1; object-fit: contain; background: #8881; border-bottom: 4px solid}
.member.excluded img {opacity: 0.35}
.member span {opacity: 0.7}
</style>"""
Record = Callable[[str], object]

workspace = session.workspace()
with reading(workspace) as connection:
    seen = label_version(connection)  # a colleague's later decision is disputed, not overruled


def decision(choice: str, copies: list[Copy]) -> Record:
    shown = {copy.image_id: copy.picture_id for copy in copies}
    return lambda action: decisions.decide(
        workspace, shown, choice, session.reviewer(), "clusters", action=action, seen=seen
    )


def separation(different: list[Copy], rest: list[Copy]) -> Record:
    leaving, staying = ([copy.picture_id for copy in copies] for copies in (different, rest))
    return lambda action: separations.separate(workspace, leaving, staying, session.reviewer(), action)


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


def restore(excluded: list[int]) -> None:
    keeping.restore(workspace, excluded, session.reviewer())
    st.toast("The excluded copies are restored.")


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


def short(path: str) -> str:
    return "/".join(PurePath(path).parts[-3:])


def keep_only(chosen: Copy, copies: list[Copy]) -> tuple[dict[str, Record], str | None]:
    """The menu's choice, and the note that it needs if it keeps another copy than this one."""
    kept = keeping.copy_to_keep(copies, chosen)
    others = [copy for copy in copies if copy != kept and not copy.excluded]
    if chosen.excluded or not others:
        return {}, None
    if kept == chosen:
        return {"Keep only this one": decision("exclude", others)}, None
    which = f"the copy in {kept.split}" if kept.split else "the labelled copy"
    note = f"This copy cannot replace {which}, so {short(kept.path)} is the one to keep."
    return {f"Keep only {which}": decision("exclude", others)}, note


def show_member(member: ClusterMember, this: Copy, copies: list[Copy]) -> None:
    choices, note = keep_only(this, copies)
    declared = member.declared_splits and member.declared_splits != member.splits
    facts = (
        f"{member.files:,} files with identical pixels" if member.files > 1 else None,
        f"declared: {member.declared_splits}" if declared else None,
        member.left_out and f"left out: {member.left_out}",
        f"{member.width}×{member.height} {member.formats}",
        member.evidence,
        short(member.path),
    )
    details = "<br>".join(escape(fact) for fact in facts if fact)
    headline = " · ".join(filter(None, (member.label or LABEL_STATES[member.label_state], member.splits)))
    st.html(
        f'<div class="member{" excluded" * this.excluded}" title="{escape(member.path)}">'
        f"{picture(member.sha256, member.label)}<b>{escape(headline)}</b><br><span>{details}</span>"
        f"<br>{escape(note or '')}</div>"
    )
    choices |= {"Label real": decision("real", [this]), "Label fake": decision("fake", [this])}
    if not this.excluded:
        choices["Exclude"] = decision("exclude", [this])
    if len(copies) > 1:
        choices["Not a duplicate"] = separation([this], copies)
    menu("This image", f"member-{member.image_id}-{member.picture_id}", choices)


def show_heading(cluster: Cluster, copies: list[Copy]) -> None:
    included = [copy for copy in copies if not copy.excluded]
    images_link(f"**Cluster {cluster.id}** · {cluster.files:,} files", ImageFilter(cluster=cluster.id))
    if cluster.handled:
        outcome = "one copy kept" if included else "every copy excluded"
        st.badge(f"Handled: {outcome}", icon=":material/check:", color="green")
    elif cluster.leaking:
        st.badge("leaks across splits", color="red")
    elif cluster.across:
        st.badge("declared in two splits", color="orange")
    if cluster.conflicting:
        st.badge("conflicting labels", color="violet")
    st.space("stretch")
    shown = hash(tuple(copies))
    if excluded := [copy.picture_id for copy in copies if copy.excluded]:
        st.button("Restore excluded copies", key=f"restore-{shown}", on_click=restore, args=(excluded,))
    if len(copies) > 1:
        every = {"Label all real": "real", "Label all fake": "fake", "Exclude all": "exclude"}
        choices = {label: decision(choice, included) for label, choice in every.items() if included}
        menu("Whole cluster", f"cluster-{shown}", choices | {"Not duplicates": separation(copies, [])})


def show_spread(cluster: Cluster) -> None:
    reach = spread(workspace, cluster.id)
    with st.container(horizontal=True, vertical_alignment="center"):
        for sha256 in reach.ends:
            st.html(f'<div class="member">{picture(sha256)}</div>', width=70)
        st.caption(
            f"These are its two least alike images. They correlate at {reach.correlation:.2f}, where 1 means "
            f"equal. Its weakest link has a similarity of {reach.weakest_link:.2f}."
            + " The cluster is a chain: each image is like the next, but its ends differ."
            * reach.is_chain
        )


def show_cluster(cluster: Cluster) -> None:
    copies = keeping.copies(workspace, cluster.id)
    by_picture = {copy.picture_id: copy for copy in copies}
    with st.container(horizontal=True, vertical_alignment="center"):
        show_heading(cluster, copies)
    if len(copies) >= SPREAD_FROM:
        show_spread(cluster)
    start = offset(cluster.pictures, MEMBERS_A_PAGE, f"members-{cluster.id}")
    with st.container(horizontal=True):
        for member in listing.members(workspace, cluster.id, start, MEMBERS_A_PAGE):
            if this := by_picture.get(member.picture_id):  # a scan may have added it just now
                with st.container(width=170, gap="xsmall"):
                    show_member(member, this, copies)


def show_separations(total: int) -> None:
    for made in separations.separations(workspace, offset(total, 5, "separations"), 5):
        with st.container(horizontal=True, vertical_alignment="center"):
            for sha256 in made.sha256s[:6]:
                st.html(f'<div class="member">{picture(sha256)}</div>', width=90)
            st.caption(literal(f"{made.pictures:,} images, by {made.reviewer}, {made.created_at[:10]}"))
            st.button("Undo", key=f"rejoin-{made.action}", on_click=undo, args=(made.action,))


st.title("Clusters")
st.html(STYLE)
job_panel()
found, waiting = clusters.duplicates(workspace), unsearched(workspace)
if found.clusters or not waiting:
    st.markdown(found.sentence)
if waiting:
    images = counted(waiting, "image has", "images have")
    st.info(f"{images} not been searched for cropped, mirrored and other edited copies.")
    job_button("Find duplicates", ["dedupe"], "dedupe")
if found.leaking:
    st.warning(
        f"{counted(found.leaking, 'cluster is', 'clusters are')} in more than one split now, "
        "which flatters every score."
    )
    job_button("Repair the splits", ["split"], "split")

with st.container(horizontal=True, vertical_alignment="center"):
    kind = "all"
    if found.clusters:
        kinds = list(listing.KINDS)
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

total = listing.count(workspace, kind)
cards = st.container()
start = offset(total, CLUSTERS_A_PAGE, f"page-{kind}")
for cluster in listing.by_harm(workspace, kind, start, CLUSTERS_A_PAGE):
    with cards.container(border=True):
        show_cluster(cluster)
if found.clusters and not total:
    st.caption("There is no cluster of this kind.")

if separated := separations.count(workspace):
    with st.expander(f"Marked as not duplicates ({separated:,})"):
        show_separations(separated)
