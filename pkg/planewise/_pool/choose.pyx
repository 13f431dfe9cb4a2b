"""The choice of passes: the cheapest chain among the offers of all the algorithms, in any order of the axes."""

from importlib import import_module

from libc.math cimport INFINITY, log2
from libc.string cimport memset

from planewise._pool.reductions.emit cimport emit_cost
from planewise._simd.vector cimport *

# The first two are the engine's own; the others apply only where they offer to.
MODULES = (
    "reductions.convert", "nhwc.direct", "nhwc.stencil", "nhwc.van_herk", "nhwc.scan", "nhwc.moving_sum",
    "nchw.shifted", "nchw.deinterleave", "nchw.shuffle", "nchw.doubling", "nchw.lane_doubling", "nchw.lane_scan",
    "nchw.halving", "nchw.tree", "nchw.search", "rank.network", "rank.selection", "rank.blocks", "rank.heaps",
    "rank.counting", "rank.insertion",
)

cdef enum:
    CONVERT, DIRECT, MOST_ALGORITHMS = 32
    TILE_BYTES = 48 << 10  # about what a loop is given at once
    # Each rounding of a float sum loses at most half a unit, and the promise is 16 units.
    MOST_ROUNDINGS = 24

cdef const Algorithm* algorithms[MOST_ALGORITHMS]
cdef int count = len(MODULES)
for number, module in enumerate(MODULES):
    algorithms[<int>number] = algorithm_named(import_module("planewise._pool." + module))
NAMES = tuple([algorithms[i].name.decode() for i in range(count)])

cdef const Algorithm* preferred = NULL


def prefer(name):
    """Make new jobs take an algorithm wherever it applies, whatever it costs. None restores the choice by cost."""
    global preferred
    preferred = NULL if name is None else <Algorithm*>algorithms[<int>NAMES.index(name)]


cdef bint compares_halves() noexcept:
    return COMPARES_HALVES


ctypedef struct Search:
    const Wish* wish
    const Chain* chain
    int first_pooled
    bint spares_roundings
    double extents[AXES]  # cells, or outputs along the axes that are done
    Pass passes[4]
    Pass best[4]
    int best_count
    double best_cost
    int best_roundings


cdef Kind kind_for(const Chain* chain, bint reads_elements, const Finish* finish) noexcept:
    """Of a loop that writes lanes, or results if it is given a finish."""
    cdef Kind kind = chain.elements.kind if reads_elements else chain.lanes.kind
    kind.ending, kind.result = AS_IS, kind.lane
    if finish != NULL:
        kind.ending, kind.result = finish.ending, finish.result
    if kind.prepare == READY:
        kind.source = kind.lane
        if not is_separable(kind.operator):
            kind.fields = 1
    return kind


cdef BlockLoop loop_of(const Algorithm* algorithm, Kind* kind) noexcept:
    cdef const LoopTable* loops = algorithms[DIRECT].loops if algorithm.loops == NULL else algorithm.loops
    cdef BlockLoop loop = find_loop(loops, kind[0])
    if loop == NULL and algorithm == algorithms[CONVERT] and kind.ending == AS_IS and kind.prepare != READY:
        loop = find_loop(loops, Kind(ANY_TYPE, kind.lane, ANY_PREPARE, ANY_OPERATOR, 1, False, False, AS_IS, kind.lane))
        kind.source = ANY_TYPE
    return loop


cdef Request request_for(const Search* s, int first, int stop) noexcept:
    cdef const Axis* axes = s.wish.axes
    cdef Request request
    cdef int axis
    memset(&request, 0, sizeof(Request))
    request.axes, request.first_axis, request.stop_axis, request.first_pooled = axes, first, stop, s.first_pooled
    request.spares_roundings, request.outer_share = s.spares_roundings, s.wish.divisor
    request.lines, request.pixel = 1, size_of(s.chain.lanes.kind.lane)
    for axis in range(PLANE, AXES):
        if axis < first:
            request.lines *= s.extents[axis]
        elif axis >= stop:
            request.pixel *= s.extents[axis]
        if not first <= axis < stop:
            request.outer_share *= axes[axis].share
    request.lines_per_call = TILE_BYTES / request.pixel
    for axis in range(first, stop):
        request.lines_per_call /= s.extents[axis]
    request.lines_per_call = max(request.lines_per_call, 1)
    return request


cdef bint can_finish(const Search* s, int stop) noexcept:
    """A divisor that varied along an inner axis would cut the runs short."""
    cdef int axis
    for axis in range(stop, CHANNEL):
        if not s.wish.axes[axis].share:
            return False
    return s.wish.may_finish


cdef void extend(Search* s, int depth, int done, int first, int stop, double cost, int roundings) noexcept:
    """Try the best pass along these axes as the next. `done` has a bit for each axis that is reduced already."""
    cdef Request request = request_for(s, first, stop)
    cdef bint last = done | (1 << stop) - (1 << first) == (1 << CHANNEL) - (1 << s.first_pooled)
    cdef bint elements = depth == 0, gaps = s.chain.elements.kind.gaps, finishes
    cdef Kind lanes = kind_for(s.chain, False, s.wish.finish), kind
    cdef double vectors = outputs_of(&request) * request.pixel / VECTOR_BYTES * lanes.fields, score, least = INFINITY
    cdef double extents[AXES]
    cdef Pass step
    cdef Pass* best = &s.passes[depth]
    cdef int number, axis
    last &= first < stop or s.first_pooled == CHANNEL
    request.in_place = elements and not s.wish.staged
    # A loop from lanes would not know that cells were missing.
    request.finishes_lanes = last and not gaps and loop_of(algorithms[DIRECT], &lanes) != NULL
    for finishes in range(s.wish.must_finish, 1 + (last and (elements or not gaps) and can_finish(s, stop))):
        kind, request.finishes = kind_for(s.chain, elements, s.wish.finish if finishes else NULL), finishes
        for number in range(CONVERT if elements else DIRECT, 1 + CONVERT if elements and s.wish.converts else count):
            request.kind = kind
            if (first == stop and number > DIRECT) or loop_of(algorithms[number], &request.kind) == NULL:
                continue
            memset(&step, 0, sizeof(Pass))
            if not algorithms[number].offer(&request, &step):
                continue
            if not last:
                step.cost += vectors * COST_SCRATCH
            elif not finishes and s.wish.finish.ending != AS_IS:
                step.cost += vectors * (COST_SCRATCH + COST_LOAD + emit_cost(&lanes) + 1) + CYCLES_PER_CALL
            score = step.cost
            if s.spares_roundings:
                score *= 1 + max(step.roundings - 3 - log2(cells_along(s, first, stop)), 0) * 1e3
            if algorithms[number] == preferred:
                score -= 1e15
            if score < least:
                step.algorithm, step.first_axis, step.stop_axis = algorithms[number], first, stop
                step.reads_elements, step.finishes = elements, finishes
                least, best[0] = score, step
    cost, roundings = cost + least, roundings + best.roundings
    if least == INFINITY or (cost >= s.best_cost and (last or preferred == NULL)):
        return
    if last:
        s.best, s.best_count, s.best_cost, s.best_roundings = s.passes, depth + 1, cost, roundings
        return
    extents = s.extents
    for axis in range(first, stop):
        s.extents[axis] = s.wish.axes[axis].window.outputs
    search(s, depth + 1, done | (1 << stop) - (1 << first), cost, roundings)
    s.extents = extents


cdef double cells_along(const Search* s, int first, int stop) noexcept:
    cdef double cells = 1
    cdef int axis
    for axis in range(first, stop):
        cells *= most_taps(&s.wish.axes[axis].window)
    return cells


cdef bint shrinks_much(const Search* s, int axis, int outer) noexcept:
    """Outer axes read long runs, so an inner one goes first only if it leaves far less than they would."""
    cdef const Window* w = &s.wish.axes[axis].window
    cdef const Window* other = &s.wish.axes[outer].window
    return <double>w.outputs / w.size <= 0.4 * other.outputs / other.size


cdef void search(Search* s, int depth, int done, double cost, int roundings) noexcept:
    cdef int outermost = s.first_pooled, first, stop
    while done >> outermost & 1:
        outermost += 1
    for first in range(outermost, CHANNEL):
        if done >> first & 1 or (first > outermost and not shrinks_much(s, first, outermost)):
            continue
        stop = first
        while stop < CHANNEL and not done >> stop & 1:
            stop += 1
            if not (depth == 0 and s.wish.converts):
                extend(s, depth, done, first, stop, cost, roundings)
    if depth == 0 and not s.wish.must_finish:
        extend(s, depth, done, DEPTH, DEPTH, cost, roundings)


cdef bint choose_passes(const Wish* wish, Chain* chain) noexcept:
    cdef Search s
    cdef int axis
    s.wish, s.chain, s.first_pooled, s.spares_roundings = wish, chain, DEPTH, False
    for axis in range(AXES):
        s.extents[axis] = wish.axes[axis].window.size
    while s.first_pooled < CHANNEL and is_untouched(&wish.axes[s.first_pooled].window):
        s.first_pooled += 1
    if not is_separable(chain.lanes.kind.operator):
        s.first_pooled = min(s.first_pooled, WIDTH)
    while True:
        s.best_count, s.best_cost = 0, INFINITY
        search(&s, 0, 0, 0, 0)
        if (
            not s.best_count or s.spares_roundings or not sums_reals(&chain.lanes.kind)
            or s.best_roundings <= MOST_ROUNDINGS
        ):
            break
        s.spares_roundings = True
    chain.passes, chain.count = s.best, s.best_count
    return chain.count > 0


cdef int resolve_loops(Chain* chain, const Finish* finish) except -1:
    cdef Pass* step
    cdef Kind kind
    cdef int i, finishes
    for i in range(2):
        for finishes in range(2):
            kind = kind_for(chain, i, finish if finishes else NULL)
            chain.direct[i][finishes] = loop_of(algorithms[DIRECT], &kind)
    for i in range(chain.count):
        step = &chain.passes[i]
        kind = kind_for(chain, False, NULL)
        step.lanes_loop = loop_of(step.algorithm, &kind)
        kind = kind_for(chain, step.reads_elements, finish if step.finishes else NULL)
        step.loop = loop_of(step.algorithm, &kind)
        if step.loop == NULL:
            raise NotImplementedError(f"{step.algorithm.name.decode()} has no loop for {kind}")
    if chain.count == 0 or (chain.direct[0][0] == NULL and is_separable(kind.operator) and not step.finishes):
        raise NotImplementedError(f"no chain of passes has loops for {chain.elements.kind}")
    return 0
