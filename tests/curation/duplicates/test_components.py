import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from core.curation.duplicates.components import Components

NODES = st.integers(0, 11)
EDGES = st.lists(st.tuples(NODES, NODES), max_size=20)


@given(EDGES)
def test_agrees_with_scipy(edges):
    graph = np.zeros((12, 12))
    for first, second in edges:
        graph[first, second] = 1
    expected = connected_components(graph, directed=False)[1]
    roots = Components(edges, []).roots()
    assert all((roots[a] == roots[b]) == (expected[a] == expected[b]) for a in roots for b in roots)


@given(EDGES, st.lists(st.dictionaries(NODES, st.integers(0, 2)), max_size=3))
def test_no_path_joins_nodes_that_must_stay_apart(edges, rules):
    apart = [(rule, node, part) for rule, parts in enumerate(rules) for node, part in parts.items()]
    roots = Components(edges, apart).roots()
    for parts in rules:
        assert all(roots.get(a, a) != roots.get(b, b) for a in parts for b in parts if parts[a] != parts[b])
