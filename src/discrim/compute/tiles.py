"""Exact search in many dimensions: screen in float32, settle in float64.

The rows are split into blocks of some hundreds. A block is stored in float32 about its own centre
and in its own unit, so neither the origin, the scale nor the distance between clusters costs any
precision. Each query visits its nearest block first, then every block whose box is within its
limit. The queries that visit a block are multiplied with its panels six at a time, in registers,
and compared there with their thresholds, so no tile of distances is ever written.

The screen never loses a neighbour. Let A and B be a row and a query in a block's coordinates, and
u = 2^-24. Rounding them to float32 and adding up p terms gives |A|^2 - 2 A.B to within
g (|A|^2 + 2 |A| |B|) <= 2 g (|A|^2 + |B|^2), where g = (p + 3) u / (1 - (p + 3) u). It gives a
Manhattan distance to within g (|A|_1 + |B|_1). Both norms, and the limit, are moved by a relative
`_slack` > 2 g + 2 u in the row's favour, which also covers the rounding of the threshold. `_TINY`
covers underflow, and a query too far out for float32 has every row settled.
"""

from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from discrim.arrays import Floats
from discrim.compute.jit import (
    Indices,
    Matrix,
    OutIndices,
    OutMatrix,
    OutVector,
    Vector,
    array_type,
    inline_step,
    kernel,
)
from discrim.compute.memory import borrowed, scratch
from discrim.compute.partition import START, STOP, partition
from discrim.compute.shortlist import (
    Shortlists,
    add_term,
    admits,
    insert,
    limit_of,
    reduced_distance,
)
from discrim.compute.simd import (
    LANES,
    REGISTER_BYTES,
    STRIP,
    Vec,
    absolute,
    at_most,
    fma,
    item,
    load,
    lowest_bit,
    maximum,
    minimum,
    narrowed,
    put,
    splat,
    store,
    total,
)
from discrim.compute.threads import map_tasks

Singles: TypeAlias = Annotated[NDArray[Any], array_type("float32", 1, written=True)]

# A panel's rows times a group's queries fill 24 of 32 registers, or 12 of 16.
PANEL = 64 if REGISTER_BYTES == 64 else 16
GROUP = 6
_SCORES = GROUP * PANEL
# From so many columns on, settling a row costs more than picking the likeliest one first.
_PICKY_COLUMNS = 48
BLOCK_ROWS = 512
# In more columns than this boxes seldom prune, and blocks are twice as large.
SMALL_BLOCK_COLUMNS = 24
_VALUES_A_TASK = 1 << 19
_TINY, _HUGE = 1e-30, 1e30


class Tiles(NamedTuple):
    """Block b holds the rows `order[starts[b] : stops[b]]`, in panels from `panel_starts[b]` on.

    A panel is (1 + columns) x PANEL: the term that each row's score starts from (NaN where there
    is no row), then the coordinates, (x - centre) * scale * zoom, times -2 unless Manhattan.
    """

    order: OutIndices
    starts: OutIndices
    stops: OutIndices
    panel_starts: OutIndices
    low: OutMatrix
    high: OutMatrix
    centres: OutMatrix
    zooms: OutVector
    panels: Singles


def build_tiles(points: Floats, scale: Floats, manhattan: bool) -> Tiles:
    n_columns = points.shape[1]
    block_rows = BLOCK_ROWS * (1 if n_columns <= SMALL_BLOCK_COLUMNS else 2)
    parts = partition(points, scale, block_rows)
    blocks = parts.leaves()
    starts, stops = parts.nodes[blocks, START], parts.nodes[blocks, STOP]
    low, high = parts.low[blocks], parts.high[blocks]
    panel_starts = np.append(0, np.cumsum(-((starts - stops) // PANEL)))
    zooms = 1 / np.maximum(((high - low) * scale).max(axis=1), 1e-100)
    panels = _aligned_singles(panel_starts[-1] * (n_columns + 1) * PANEL)
    centres = np.empty_like(low)
    tiles = Tiles(parts.order, starts, stops, panel_starts, low, high, centres, zooms, panels)
    step = max(1, _VALUES_A_TASK // (block_rows * n_columns))

    def pack(first: int) -> None:
        last = min(first + step, len(blocks))
        _pack(points, scale, manhattan, tiles, first, last, _aligned_singles(PANEL * n_columns))

    map_tasks(pack, range(0, len(blocks), step))
    return tiles


def search_tiles(
    tiles: Tiles, points: Floats, scale: Floats, manhattan: bool, queries: Floats, lists: Shortlists
) -> int:
    """Fill the lists. Returns the number of visits that queries paid to blocks."""
    n_queries, n_columns = queries.shape
    padded = -(-n_queries // STRIP) * STRIP
    # Strips of queries, each column by column. Spare lanes repeat the last query.
    lanes = queries.take(np.arange(padded), axis=0, mode="clip").reshape(-1, STRIP, n_columns)
    strips = lanes.transpose(0, 2, 1).ravel()
    homes, remoteness = np.empty(padded, np.int64), np.zeros(len(tiles.starts))
    _find_homes(tiles, scale, manhattan, strips, homes, remoteness)
    first = np.flatnonzero(np.bincount(homes))
    route = np.concatenate([first, np.argsort(remoteness)])
    limits = np.full(padded, -1.0)
    limits[:n_queries] = np.inf
    visitors = _Visitors(
        np.empty(padded, np.int64),
        np.empty(padded),
        np.empty(padded + GROUP, np.float32),
        np.zeros((n_queries + GROUP) * n_columns, np.float32),
    )
    return _visit(
        tiles, points, scale, manhattan, queries, strips, homes, route, len(first), limits,
        visitors, lists,
    )  # fmt: skip


class _Visitors(NamedTuple):
    """The queries at one block: their numbers, norms, thresholds and coordinates there."""

    queries: OutIndices
    norms: OutVector
    thresholds: Singles
    coordinates: Singles


def _aligned_singles(size: int) -> NDArray[np.float32]:
    memory = np.empty(size + 16, np.float32)
    start = -memory.__array_interface__["data"][0] % 64 // 4
    return memory[start : start + size]


@inline_step
def _slack(n_columns: int) -> float:
    return 2.1 * (n_columns + 8) * 2.0**-24


@inline_step
def _localise(
    points: Any, row: int, scale: Any, manhattan: bool, tiles: Tiles, block: int, out: Any, to: int
) -> Any:
    """Write a row in a block's coordinates to row `to` of `out`, and return its reduced norm."""
    n_columns, zoom = len(scale), item(tiles.zooms, block)
    x, centre, j = row * n_columns, block * n_columns, 0
    norms = splat(0.0, LANES)
    while j + LANES <= n_columns:
        steps = load(points, x + j, LANES) - load(tiles.centres, centre + j, LANES)
        steps = steps * load(scale, j, LANES) * zoom
        store(out, to * n_columns + j, narrowed(steps))
        norms = add_term(steps, norms, manhattan)
        j += LANES
    norm = total(norms)
    while j < n_columns:
        step = (item(points, x + j) - item(tiles.centres, centre + j)) * item(scale, j) * zoom
        put(out, to * n_columns + j, step)
        norm += abs(step) if manhattan else step * step
        j += 1
    return norm


@kernel
def _pack(
    points: Matrix,
    scale: Vector,
    manhattan: bool,
    tiles: Tiles,
    first: int,
    last: int,
    spare: Singles,
) -> None:
    points, scale, tiles, spare = borrowed((points, scale, tiles, spare))
    n_columns = len(scale)
    kept = (0.0 if manhattan else 1.0) - _slack(n_columns)
    factor = np.float32(1.0 if manhattan else -2.0)
    for block in range(first, last):
        start, stop = tiles.starts[block], tiles.stops[block]
        # Any centre is correct. That of a few rows is seldom dragged off by an outlier.
        for j in range(n_columns):
            corner, offsets = tiles.low[block, j], 0.0
            for i in range(8):
                offsets += points[tiles.order[start + (stop - start) * i // 8], j] - corner
            tiles.centres[block, j] = corner + offsets / 8
        at = tiles.panel_starts[block] * (n_columns + 1) * PANEL
        for panel in range(start, stop, PANEL):
            for i in range(PANEL):
                row = item(tiles.order, min(panel + i, stop - 1))
                norm = _localise(points, row, scale, manhattan, tiles, block, spare, i)
                put(tiles.panels, at + i, norm * kept if panel + i < stop else np.nan)
            for j in range(n_columns):
                at += PANEL
                for i in range(PANEL):
                    put(tiles.panels, at + i, item(spare, i * n_columns + j) * factor)
            at += PANEL


@inline_step
def _box_gaps(tiles: Tiles, block: int, scale: Any, manhattan: bool, strips: Any, at: int) -> Vec:
    """The reduced distance to a block's box from the strip of queries that starts at `at`."""
    n_columns, gaps = len(scale), splat(0.0, STRIP)
    for j in range(n_columns):
        x, side = load(strips, at * n_columns + j * STRIP, STRIP), block * n_columns + j
        outside = maximum(maximum(item(tiles.low, side) - x, x - item(tiles.high, side)), 0.0)
        gaps = add_term(outside * item(scale, j), gaps, manhattan)
    return gaps


@kernel
def _find_homes(
    tiles: Tiles,
    scale: Vector,
    manhattan: bool,
    strips: Vector,
    homes: OutIndices,
    remoteness: OutVector,
) -> None:
    tiles, scale, strips = borrowed((tiles, scale, strips))
    for at in range(0, len(homes), STRIP):
        least = splat(np.inf, STRIP)
        for block in range(len(remoteness)):
            gaps = _box_gaps(tiles, block, scale, manhattan, strips, at)
            remoteness[block] += total(gaps)
            mask = at_most(gaps, least)
            least = minimum(least, gaps)
            while mask:
                put(homes, at + lowest_bit(mask), block)
                mask &= mask - 1


@inline_step
def _threshold(limit: float, norm: float, zoom: float, n_columns: int, manhattan: bool) -> float:
    slack = _slack(n_columns)
    if not norm < _HUGE:
        return np.inf
    if manhattan:
        return limit * zoom * (1 + slack) + norm * slack + _TINY
    return limit * zoom * zoom * (1 + slack) - norm * (1 - slack) + _TINY


@inline_step
def _screen(
    panels: Any, at: int, n_columns: int, manhattan: bool, visitors: Any, slot: int, scores: Any
) -> Any:
    """Bits for those of a group of visitors that pass a row of one panel; then `scores` are set."""
    s0 = s1 = s2 = s3 = s4 = s5 = load(panels, at, PANEL)
    x, q, p = visitors.coordinates, slot * n_columns, n_columns
    if manhattan:
        for j in range(n_columns):
            column = load(panels, at + (j + 1) * PANEL, PANEL)
            s0 += absolute(column - item(x, q + j))
            s1 += absolute(column - item(x, q + p + j))
            s2 += absolute(column - item(x, q + 2 * p + j))
            s3 += absolute(column - item(x, q + 3 * p + j))
            s4 += absolute(column - item(x, q + 4 * p + j))
            s5 += absolute(column - item(x, q + 5 * p + j))
    else:
        for j in range(n_columns):
            column = load(panels, at + (j + 1) * PANEL, PANEL)
            s0 = fma(column, item(x, q + j), s0)
            s1 = fma(column, item(x, q + p + j), s1)
            s2 = fma(column, item(x, q + 2 * p + j), s2)
            s3 = fma(column, item(x, q + 3 * p + j), s3)
            s4 = fma(column, item(x, q + 4 * p + j), s4)
            s5 = fma(column, item(x, q + 5 * p + j), s5)
    thresholds = visitors.thresholds
    m0, m1 = at_most(s0, item(thresholds, slot)), at_most(s1, item(thresholds, slot + 1))
    m2, m3 = at_most(s2, item(thresholds, slot + 2)), at_most(s3, item(thresholds, slot + 3))
    m4, m5 = at_most(s4, item(thresholds, slot + 4)), at_most(s5, item(thresholds, slot + 5))
    if not m0 | m1 | m2 | m3 | m4 | m5:
        return 0
    store(scores, 0, s0)
    store(scores, PANEL, s1)
    store(scores, 2 * PANEL, s2)
    store(scores, 3 * PANEL, s3)
    store(scores, 4 * PANEL, s4)
    store(scores, 5 * PANEL, s5)
    return (
        (m0 != 0)
        | (m1 != 0) << 1
        | (m2 != 0) << 2
        | (m3 != 0) << 3
        | (m4 != 0) << 4
        | (m5 != 0) << 5
    )


@inline_step
def _least_lane(scores: Any, at: int, mask: int) -> int:
    lane = lowest_bit(mask)
    least = item(scores, at + lane)
    while mask:
        other = lowest_bit(mask)
        mask &= mask - 1
        score = item(scores, at + other)
        lane = other if score < least else lane
        least = min(score, least)
    return lane  # type: ignore[no-any-return]


@kernel
def _visit(
    tiles: Tiles,
    points: Matrix,
    scale: Vector,
    manhattan: bool,
    queries: Matrix,
    strips: Vector,
    homes: Indices,
    route: Indices,
    n_homes: int,
    limits: OutVector,
    visitors: _Visitors,
    lists: Shortlists,
) -> int:
    """Take the blocks of `route` in turn: the first `n_homes` for the queries at home there."""
    tiles, points, scale, queries = borrowed((tiles, points, scale, queries))
    strips, visitors, lists = borrowed((strips, visitors, lists))
    n_columns, visits, picky = len(scale), 0, len(scale) >= _PICKY_COLUMNS
    scores = scratch(_SCORES, np.float32)
    distances, rows = scratch(PANEL, np.float64), scratch(PANEL, np.float64)
    for leg in range(len(route)):
        block, count = route[leg], 0
        zoom = tiles.zooms[block]
        for at in range(0, len(limits), STRIP):
            gaps = _box_gaps(tiles, block, scale, manhattan, strips, at)
            mask = at_most(gaps, load(limits, at, STRIP))
            while mask:
                query = at + lowest_bit(mask)
                mask &= mask - 1
                put(visitors.queries, count, query)
                count += (item(homes, query) == block) == (leg < n_homes)
        visits += count
        for slot in range(count):
            query, local = item(visitors.queries, slot), visitors.coordinates
            norm = _localise(queries, query, scale, manhattan, tiles, block, local, slot)
            for j in range(0 if norm < _HUGE else n_columns):
                put(local, slot * n_columns + j, 0.0)
            put(visitors.norms, slot, norm)
            threshold = _threshold(item(limits, query), norm, zoom, n_columns, manhattan)
            put(visitors.thresholds, slot, threshold)
        for slot in range(count, count + GROUP):
            put(visitors.thresholds, slot, np.nan)

        at = tiles.panel_starts[block] * (n_columns + 1) * PANEL
        for panel in range(tiles.starts[block], tiles.stops[block], PANEL):
            for group in range(0, count, GROUP):
                passed = _screen(tiles.panels, at, n_columns, manhattan, visitors, group, scores)
                while passed:
                    slot, own = group + lowest_bit(passed), lowest_bit(passed) * PANEL
                    passed &= passed - 1
                    query, screened = item(visitors.queries, slot), load(scores, own, PANEL)
                    mask = at_most(screened, item(visitors.thresholds, slot))
                    while mask:
                        batch = 1 << _least_lane(scores, own, mask) if picky else mask
                        mask, found = mask & ~batch, 0
                        while batch:
                            row = item(tiles.order, panel + lowest_bit(batch))
                            batch &= batch - 1
                            gap = reduced_distance(points, row, queries, query, scale, manhattan)
                            put(distances, found, gap)
                            put(rows, found, row)
                            found += (gap <= item(limits, query)) & admits(lists, query, row)
                        insert(lists, query, distances, rows, found)
                        limit, norm = limit_of(lists, query), item(visitors.norms, slot)
                        put(limits, query, limit)
                        threshold = _threshold(limit, norm, zoom, n_columns, manhattan)
                        put(visitors.thresholds, slot, threshold)
                        mask &= at_most(screened, item(visitors.thresholds, slot))
            at += (n_columns + 1) * PANEL
    return visits
