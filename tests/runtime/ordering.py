"""A second opinion on races: reachability in an explicit graph, with no clocks and no merging."""

from collections import defaultdict, deque
from itertools import combinations_with_replacement, count

import networkx as nx
import numpy as np

_EFFECTS = ("read", "write", "atomic")


class Ordering:
    """Built from `Kernel.journal`. An edge that a synchronising line makes carries that line."""

    def __init__(self, journal):
        self.graph, self.partners = nx.DiGraph(), nx.Graph()
        self._names = count()
        self._accesses = defaultdict(set)
        for core, entries in enumerate(journal):
            self._read_core(core, entries)
        self._order = list(nx.topological_sort(self.graph))
        starts = [node for node in self._order if isinstance(node, tuple) and node[0] == "start"]
        self._bits = {("end", *node[1:]): 1 << at for at, node in enumerate(starts)}
        self._needs = self._conflicts()

    def _after(self, nodes, guarded=(), line=None, name=None):
        name = name or next(self._names)
        self.graph.add_node(name)
        self.graph.add_edges_from((n, name, {"line": line}) for n in guarded if n is not None)
        self.graph.add_edges_from((n, name, {"line": None}) for n in nodes if n is not None)
        return name

    def _read_core(self, core, entries):
        # For each pipe: the last thing in its queue, and the moment when all its work is done.
        queued, done = defaultdict(lambda: None), defaultdict(lambda: None)
        raised = defaultdict(deque)
        for kind, pipe, line, key, *where in entries:
            if kind == "product":
                whole_fractals = (key[0] // 16) * (key[1] // 16)
                continue
            if kind in _EFFECTS:
                memory, length, starts = where
                start = "start", core, pipe, key
                if start not in self.graph:
                    self._after([queued[pipe], queued["S"]], name=start)
                    earlier = done[pipe]
                    done[pipe] = self._after([start, earlier], name=("end", *start[1:]))
                    queued[pipe] = start
                    if pipe == "cache":
                        queued["S"] = done[pipe]
                if pipe == "M" and memory == "L0C" and whole_fractals >= 10:
                    self._after([earlier], name=start)
                place = memory if memory == "GM" else (memory, core)
                self._accesses[place, kind, length, tuple(starts)].add(start)
                continue
            self.partners.add_node(line)
            if kind == "set":
                raised[key].append((self._after([queued[pipe], done[pipe], queued["S"]]), line))
            elif kind == "wait":
                flag, setter = raised[key].popleft()
                self.partners.add_edge(line, setter)
                queued[pipe] = self._after([queued[pipe]], [flag], line)
            elif kind == "signal":
                self.partners.add_edge(line, ("flag", key))
                self._after([queued[pipe], done[pipe], queued["S"]], name=("flag", key))
            elif kind == "await":
                self.partners.add_edge(line, ("flag", key))
                queued[pipe] = self._after([queued[pipe]], [("flag", key)], line)
            else:
                drained = [*done.values(), *queued.values()] if kind == "drain" else [done[pipe]]
                queued[pipe] = self._after([queued[pipe]], drained, line)

    def _conflicts(self):
        """For each instruction, the earlier ones that touch its bytes in a conflicting way."""
        needs, by_place = defaultdict(int), defaultdict(list)
        for (place, kind, length, starts), nodes in self._accesses.items():
            bits = sum(self._bits[("end", *node[1:])] for node in nodes)
            by_place[place].append((kind, length, np.sort(starts), nodes, bits))
        for accesses in by_place.values():
            for a, b in combinations_with_replacement(accesses, 2):
                if (a[0] != b[0] or a[0] == "write") and _share_a_byte(*a[1:3], *b[1:3]):
                    for nodes, bits in ((a[3], b[4]), (b[3], a[4])):
                        for node in nodes:
                            needs[node] |= bits
        scalar = sum(bit for node, bit in self._bits.items() if node[2] == "S")
        return {
            node: bits & self._bits[("end", *node[1:])] - 1 & ~(scalar if node[2] == "S" else 0)
            for node, bits in needs.items()
        }

    def removable(self):
        """Each barrier's line, and each set of lines whose flags pair with one another."""
        groups = nx.connected_components(self.partners)
        return [{line for line in group if isinstance(line, int)} for group in groups]

    def has_race(self, without=()):
        finished = {}
        for node in self._order:
            bits = self._bits.get(node, 0)
            for earlier, edge in self.graph.pred[node].items():
                if edge["line"] not in without:
                    bits |= finished[earlier]
            if self._needs.get(node, 0) & ~bits:
                return True
            finished[node] = bits
        return False


def _share_a_byte(length, starts, other_length, others):
    if starts[0] >= others[-1] + other_length or others[0] >= starts[-1] + length:
        return False
    first = np.searchsorted(others, starts - other_length, "right")
    return bool((first < np.searchsorted(others, starts + length)).any())
