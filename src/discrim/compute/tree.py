"""Exact search in few dimensions: a k-d tree whose nodes have eight children.

A node stores its children's boxes column by column, so one pass of vector arithmetic gives the
distance to all eight, and a search takes a third of the hard-to-predict branches of a binary tree.
A leaf stores its rows column by column too, and is measured a strip at a time.
"""

from typing import NamedTuple

import numpy as np

from discrim.arrays import Floats
from discrim.compute.jit import Indices, Matrix, OutIndices, OutVector, Vector, kernel
from discrim.compute.memory import borrowed, scratch
from discrim.compute.partition import CHILD, MAX_DEPTH, START, STOP, Partition, partition
from discrim.compute.shortlist import Shortlists, add_term, admits, insert, limit_of
from discrim.compute.simd import STRIP, at_most, item, load, lowest_bit, maximum, put, splat, store
from discrim.compute.threads import chunks, map_tasks

FAN = 8
LEAF_ROWS = 32
# In more columns than this a search opens many leaves, and they are twice as large.
SMALL_LEAF_COLUMNS = 3
_SIZE_BITS = 8
_LEAVES_A_TASK = 2048


class Tree(NamedTuple):
    """`boxes` is nodes x columns x (low, high) x FAN, with NaN where there is no child.

    `children` (nodes x FAN) holds a node's number or, for a leaf, ~(start << _SIZE_BITS | size).
    That leaf's rows are `order[start : start + size]`, and lie from `start` * columns in `values`.
    """

    order: OutIndices
    children: OutIndices
    boxes: OutVector
    values: OutVector


def build_tree(points: Floats, scale: Floats) -> Tree:
    n_columns = points.shape[1]
    parts = partition(points, scale, LEAF_ROWS * (1 if n_columns <= SMALL_LEAF_COLUMNS else 2))
    leaves = parts.leaves()
    children = np.empty(len(leaves) * FAN, np.int64)
    boxes = np.empty(len(children) * n_columns * 2)
    used = FAN * _widen(parts, np.zeros(len(leaves), np.int64), children, boxes)
    children, boxes = children[:used].copy(), boxes[: used * n_columns * 2].copy()
    order, starts, stops = parts.order, parts.nodes[leaves, START], parts.nodes[leaves, STOP]
    del parts, leaves  # The binary tree goes before the rows are copied, which lowers the peak.
    values = np.empty(points.size + STRIP)
    values[points.size :] = 0.0
    map_tasks(
        lambda at: _fill_leaves(points, order, starts[at], stops[at], values),
        chunks(len(starts), _LEAVES_A_TASK),
    )
    return Tree(order, children, boxes, values)


@kernel
def _fill_leaves(
    points: Matrix, order: Indices, starts: Indices, stops: Indices, values: OutVector
) -> None:
    n_columns = points.shape[1]
    for leaf in range(len(starts)):
        start, size = starts[leaf], stops[leaf] - starts[leaf]
        for j in range(n_columns):
            for i in range(size):
                value = item(points, item(order, start + i) * n_columns + j)
                put(values, start * n_columns + j * size + i, value)


@kernel
def _widen(parts: Partition, sources: OutIndices, children: OutIndices, boxes: OutVector) -> int:
    """Make each wide node by opening a binary node's largest descendants. Returns their number."""
    nodes, n_columns = parts.nodes, parts.low.shape[1]
    members = scratch(FAN, np.int64)
    node, count = 0, 1
    while node < count:
        members[0], size = sources[node], 1
        while size < FAN:
            largest, most = -1, 0
            for slot in range(size):
                member = members[slot]
                rows = (nodes[member, STOP] - nodes[member, START]) * (nodes[member, CHILD] > 0)
                largest, most = (slot if rows > most else largest), max(rows, most)
            if largest < 0:
                break
            child = nodes[members[largest], CHILD]
            members[largest], members[size] = child, child + 1
            size += 1
        for j in range(2 * n_columns):
            store(boxes, (node * n_columns * 2 + j) * FAN, splat(np.nan, FAN))
        for slot in range(size):
            member = members[slot]
            for j in range(n_columns):
                at = (node * n_columns + j) * 2 * FAN + slot
                boxes[at], boxes[at + FAN] = parts.low[member, j], parts.high[member, j]
            start, stop = nodes[member, START], nodes[member, STOP]
            if nodes[member, CHILD]:
                children[node * FAN + slot], sources[count] = count, member
                count += 1
            else:
                children[node * FAN + slot] = ~(start << _SIZE_BITS | stop - start)
        node += 1
    return count


@kernel
def search_tree(
    tree: Tree, scale: Vector, manhattan: bool, queries: Matrix, lists: Shortlists
) -> int:
    """Fill the lists. Returns the number of leaves opened."""
    tree, scale, queries, lists = borrowed((tree, scale, queries, lists))
    n_columns, opened = len(scale), 0
    waiting, gaps = np.empty(FAN * MAX_DEPTH, np.int64), np.empty(FAN * MAX_DEPTH)
    lanes = scratch(STRIP, np.float64)
    distances, rows = scratch(STRIP, np.float64), scratch(STRIP, np.float64)
    for query in range(len(queries)):
        limit, top = np.inf, 1
        waiting[0], gaps[0] = 0, 0.0
        while top:
            top -= 1
            if item(gaps, top) > limit:
                continue
            node = item(waiting, top)
            if node >= 0:
                gap = splat(0.0, FAN)
                for j in range(n_columns):
                    x, at = item(queries, query * n_columns + j), (node * n_columns + j) * 2 * FAN
                    low, high = load(tree.boxes, at, FAN), load(tree.boxes, at + FAN, FAN)
                    outside = maximum(maximum(low - x, x - high), 0.0)
                    gap = add_term(outside * item(scale, j), gap, manhattan)
                store(lanes, 0, gap)
                mask = at_most(gap, limit)
                if not mask:
                    continue
                # The nearest child is held back, to go on top.
                nearest = lowest_bit(mask)
                least = item(lanes, nearest)
                mask &= mask - 1
                while mask:
                    slot = lowest_bit(mask)
                    mask &= mask - 1
                    own = item(lanes, slot)
                    swap = (slot ^ nearest) * (own < least)
                    put(waiting, top, item(tree.children, node * FAN + (slot ^ swap)))
                    put(gaps, top, max(own, least))
                    nearest, least = nearest ^ swap, min(own, least)
                    top += 1
                put(waiting, top, item(tree.children, node * FAN + nearest))
                put(gaps, top, least)
                top += 1
                continue

            opened += 1
            start, size = ~node >> _SIZE_BITS, ~node & (1 << _SIZE_BITS) - 1
            for first in range(0, size, STRIP):
                reduced = splat(0.0, STRIP)
                for j in range(n_columns):
                    column = load(tree.values, start * n_columns + j * size + first, STRIP)
                    step = (column - item(queries, query * n_columns + j)) * item(scale, j)
                    reduced = add_term(step, reduced, manhattan)
                mask = at_most(reduced, limit) & (1 << min(size - first, STRIP)) - 1
                if not mask:
                    continue
                store(lanes, 0, reduced)
                count = 0
                while mask:
                    lane = lowest_bit(mask)
                    mask &= mask - 1
                    row = item(tree.order, start + first + lane)
                    put(distances, count, item(lanes, lane))
                    put(rows, count, row)
                    count += admits(lists, query, row)
                insert(lists, query, distances, rows, count)
                limit = limit_of(lists, query)
    return opened
