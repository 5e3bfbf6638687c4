"""Which files must share a split: duplicates, look-alikes, declared pairs, and those of one group value."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, Text, cast, func, literal_column, select

from core.curation.duplicates.clusters import linked_pictures
from core.curation.splits.plan import Ints
from core.manifest.attributes import group_columns, plain_name
from core.manifest.tables.curation import LookAlike
from core.manifest.tables.images import OK, Attribute, Image, Picture
from core.wording import counted

MOST_JOINED = 32  # pictures; a chain of look-alikes must never join a large part of the data
FEW_GROUPS = 15  # with fewer, val and test get one or two each
# Unlabelled and blank files join no seller's group: the same upload from many sellers would chain them all.
_PLACED = func.coalesce(Image.label, Image.assigned, Image.left_out).is_not(None) & ~Picture.blank


def group_values(connection: Connection) -> dict[str, Select[Any]]:
    """For each group column, a query on `Image` for the value, as text, of each file that has one."""
    if not (columns := group_columns(connection)):
        return {}
    from core.datasets.cells import EMPTY  # imports pandas

    value = func.lower(cast(Attribute.value, Text)).label("group_value")  # 7 in one table, "7" in another
    query = select(value).select_from(Attribute).join(Image).join(Picture).where(_PLACED, value.not_in(EMPTY))
    spellings = {plain_name(column.name): column.name for column in reversed(columns)}
    return {
        name: query.where(Attribute.name_id.in_(c.id for c in columns if plain_name(c.name) == plain))
        for plain, name in spellings.items()
    }


def find_groups(connection: Connection, ids: Ints, pictures: Ints) -> Ints:
    """Each file's group, named by its smallest image id. `ids` ascend."""
    cluster = np.arange(pictures.max(initial=0) + 1)
    for picture, root in linked_pictures(connection).items():
        if picture < len(cluster):
            cluster[picture] = root
    component = cluster[pictures]
    pairs = select(Image.pair_scope, Image.pair).where(Image.pair.is_not(None), Image.picture_id.is_not(None))
    keys: dict[tuple[object, ...], int] = {}
    links = [
        (row[-1], keys.setdefault((kind, *row[:-1]), len(keys)))
        for kind, query in enumerate((pairs, *group_values(connection).values()))
        for row in connection.execute(query.add_columns(Image.id))
    ]
    if links:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        image, key = np.array(links, np.int64).T
        ends = component[np.searchsorted(ids, image)], int(component.max()) + 1 + key
        size = int(ends[1].max()) + 1
        graph = coo_array((np.ones(len(links)), ends), (size, size))
        component = connected_components(graph, directed=False)[1][component]
    _, first, which = np.unique(component, return_index=True, return_inverse=True)
    return _join_look_alikes(connection, pictures, ids[first][which])


def _join_look_alikes(connection: Connection, pictures: Ints, groups: Ints) -> Ints:
    """Each file's group, once look-alikes have joined groups. The earliest links go first, so groups last."""
    ends = select(LookAlike.first_id, LookAlike.second_id).order_by(literal_column("rowid"))
    if not (links := connection.execute(ends).all()):
        return groups
    group_of = dict(zip(pictures.tolist(), groups.tolist(), strict=True))
    sizes = np.bincount(list(group_of.values()))
    joined = np.arange(len(sizes))
    members: dict[int, list[int]] = {}
    for link in links:
        if all(picture in group_of for picture in link):
            kept, merged = sorted(int(joined[group_of[picture]]) for picture in link)
            if kept != merged and sizes[kept] + sizes[merged] <= MOST_JOINED:
                moved = members.pop(merged, [merged])
                members.setdefault(kept, [kept]).extend(moved)
                joined[moved] = kept
                sizes[kept] += sizes[merged]
    return np.asarray(joined[groups])


def about_groups(connection: Connection) -> Iterator[str]:
    """What each group column did to the split, with a warning where one group holds most of the images."""
    labelled = Image.label.is_not(None) & (Image.status == OK)
    for name, query in group_values(connection).items():
        total = connection.scalar(select(func.count()).where(labelled)) or 0
        value = query.selected_columns.group_value
        counts = query.add_columns(
            func.min(Attribute.value), Image.group_id, func.count(), func.count(Image.left_out)
        )
        values, groups, left_out, written = Counter[str](), Counter[int](), 0, {}
        for key, text, group, images, dropped in connection.execute(
            counts.where(labelled).group_by(value, Image.group_id)
        ):
            values[key] += images
            groups[group] += images
            left_out, written[key] = left_out + dropped, text
        if not values:
            continue
        yield (
            f"Grouped {counted(values.total(), 'image')} by {name} ({counted(len(values), 'value')}); "
            f"{left_out:,} of them are left out, since their group is in a split that they cannot move to."
        )
        if without := total - values.total():
            yield f"{counted(without, 'labelled image has', 'labelled images have')} no {name}."
        (commonest, most), (_, largest) = values.most_common(1)[0], groups.most_common(1)[0]
        if most > total / 2:
            yield (
                f"Warning: the {name} {written[commonest]!r} has {most:,} of the {total:,} labelled "
                "images, and they all share one split. If it means unknown, leave its cells empty."
            )
        elif largest > total / 2:
            yield (
                f"Warning: duplicates join many values of {name} into one group, which has {largest:,} "
                f"of the {total:,} labelled images. They all share one split."
            )
        elif len(groups) < FEW_GROUPS and not without:
            yield (
                f"Warning: {name} makes only {counted(len(groups), 'group')}, so a split may be empty or "
                "lack a class, and intervals are wide."
            )
