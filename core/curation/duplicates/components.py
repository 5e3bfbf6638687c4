"""Connected components that respect what people have said must stay apart."""

from collections import defaultdict
from collections.abc import Hashable, Iterable


def components(
    edges: Iterable[tuple[int, int]], apart: Iterable[tuple[Hashable, int, int]]
) -> dict[int, int]:
    """Map each node that has an edge to one node of its component.

    `apart` holds (rule, node, part): nodes in different parts of a rule never join, even through a third.
    An edge that would join them is passed over, so give the strongest edges first.
    """
    parents: dict[int, int] = {}
    parts: defaultdict[int, dict[Hashable, int]] = defaultdict(dict)
    for rule, node, part in apart:
        parts[node][rule] = part

    def root(node: int) -> int:
        while (parent := parents.setdefault(node, node)) != node:
            parents[node] = parents[parent]
            node = parents[node]
        return node

    for first, second in edges:
        kept, merged = sorted((root(first), root(second)))
        ours, theirs = parts.get(kept, {}), parts.get(merged, {})
        if kept != merged and all(ours.get(rule, part) == part for rule, part in theirs.items()):
            parents[merged] = kept
            if theirs:
                parts[kept].update(theirs)
    return {node: root(node) for node in parents}
