"""The kinds of reduction that get vector loops. The build runs this to write an include file for each group.

A module that includes a group has a `loop` function and a `loops` table. For each kind, the file calls that
function with constants, which the C compiler makes into a loop of its own, and enters the loop in the table.
These lists therefore set the build's time and the wheel's size.

usage: table.py FOLDER
"""

import sys
from pathlib import Path
from typing import NamedTuple


class Kind(NamedTuple):
    """See kinds.pxd."""

    source: str
    lane: str
    prepare: str
    operator: str
    fields: int = 1
    gaps: bool = False
    quick: bool = False
    ending: str = "AS_IS"
    result: str = ""
    needs: str = "True"  # of the instruction set


def ready(types: str, *operators: str, fields: int = 1) -> list[Kind]:
    return [Kind(lane, lane, "READY", operator, fields) for lane in types.split() for operator in operators]


def reading(pairs: str, prepare: str, operator: str = "SUM", fields: int = 1, gaps: bool = False) -> list[Kind]:
    """Each pair is a source type and a lane type."""
    return [
        Kind(source, lane, prepare, operator, fields, gaps) for source, lane in (p.split(":") for p in pairs.split())
    ]


def moments(sources: str, *, gaps: bool = False) -> list[Kind]:
    return [Kind(source, "F64", "WIDEN", "MOMENTS", 3, gaps) for source in sources.split()]


def ending(kinds: list[Kind], name: str, result: str = "") -> list[Kind]:
    return [kind._replace(ending=name, result=result or kind.source) for kind in kinds]


def only_if(needs: str, kinds: list[Kind], *, quick: bool = False) -> list[Kind]:
    return [kind._replace(needs=needs, quick=quick) for kind in kinds]


def epilogues(name: str, triples: str, fields: int = 1) -> list[Kind]:
    """Each triple is a lane type, the type to work in, and the result's."""
    types = (triple.split(":") for triple in triples.split())
    return [Kind(work, lane, "READY", "SUM", fields, ending=name, result=result) for lane, work, result in types]


BYTE_SUMS, HALF_SUMS = reading("U8:I16 I8:I16", "WIDEN"), reading("F16:F32 BF16:F32", "WIDEN")
HALF_KEYS = reading("F16:I16", "ORDER_KEY", "MAX") + reading("F16:I16", "ORDER_KEY", "MIN")
FLOAT_ARGMAX = ending(reading("F32:I32", "RANK", "ARGMAX", 2), "FROM_KEYS")
INTEGER_MEDIANS = reading("U8:I8 U16:I16 I16:I16", "RANK", "MEDIAN")
FLOAT_MEDIANS = reading("F32:I32 F64:I64", "RANK", "MEDIAN")
LABELS = "U8:I8 I8:I8 U16:I16 I16:I16 U32:I32 I32:I32 U64:I64 I64:I64"

COMMONEST_LANES = [
    *ready("U8 I8 I16 F32", "MAX"),
    *only_if("not MAX_KEEPS_NAN", ready("F32", "MAX"), quick=True),
    *only_if("COMPARES_HALVES", ready("F16", "MAX", "MIN")),
    *ready("I16 I32 F32 F64", "SUM"),
]
OTHER_LANES = [*ready("U16 F64", "MAX"), *ready("U8 I8 U16 I16 F32 F64", "MIN")]

GROUPS = {
    # Common reductions, which get loops for each small window.
    "lanes": COMMONEST_LANES + OTHER_LANES,
    "optional_lanes": COMMONEST_LANES
    + only_if("SPECIALIZES", OTHER_LANES),  # for algorithms that others can stand in for
    "integer_sources": [*BYTE_SUMS, *reading("U16:I32 I16:I32", "WIDEN")],
    "float_sources": [*HALF_SUMS, *HALF_KEYS, *reading("F32:F32", "SQUARE")],
    "wide_sums": reading("U8:I32 I8:I32", "WIDEN"),
    "fused": [
        *ending(ready("F32 F64", "SUM"), "MEAN"),
        *ending(BYTE_SUMS, "SMALL_MEAN"),
        *only_if("SPECIALIZES", ending(HALF_SUMS, "MEAN") + ending(ready("F32", "SUM"), "MEAN", "F16")),
        *only_if("SPECIALIZES", ending(reading("F32:F32", "SQUARE"), "ROOT_MEAN") + ending(HALF_KEYS, "FROM_KEYS")),
    ],
    "fused_lanes": only_if(
        "SPECIALIZES",
        ending(ready("F32", "SUM"), "MEAN", "BF16")
        + ending(ready("F32", "SUM"), "ROOT_MEAN")
        + ending(ready("I16", "MAX", "MIN"), "FROM_KEYS", "F16"),
    ),
    "fused_argmax": [
        *FLOAT_ARGMAX,
        *only_if("SPECIALIZES", FLOAT_ARGMAX, quick=True),
        *ending(reading("U8:I16 I8:I16", "RANK", "ARGMAX", 2), "FROM_KEYS"),
    ],
    # Rare ones, which get general loops only.
    "rare_lanes": [
        *ready("U32 I32 U64 I64", "MAX", "MIN"),
        *ready("I64", "SUM"),
        *ready("I32 I64", "ARGMAX", fields=2),
        *ready("I16 I32 I64 F32 F64", "SUM", fields=2),
        *ready("I64", "SUM", fields=3),
        *ready("F64", "MOMENTS", "ANY_OPERATOR", fields=3),
    ],
    "rare_sources": [
        *reading("BOOL:I16 U16:I64 I16:I64 I32:I64 U32:I64 I64:F64 F32:F64", "WIDEN"),
        *reading("I8:I16 I16:I32 F16:F32 BF16:F32 F32:F32 F64:F64", "ABSOLUTE"),
        *reading("U8:I32 I8:I32 U16:F32 I16:F32 F16:F32 BF16:F32 F64:F64", "SQUARE"),
        *(kind for operator in ("MAX", "MIN") for kind in reading("F32:I32 F64:I64", "ORDER_KEY", operator)),
        *reading("U8:I32 I8:I32 U16:I32 I16:I32 F16:I32 BF16:I32 F32:I32 F64:I64", "RANK", "ARGMAX", 2),
    ],
    # Where cells may be missing.
    "gaps": [
        *reading("U8:I16 I8:I16 U16:I32 I16:I32", "WIDEN", gaps=True),
        *reading("U8:I16 I8:I16 F32:F32 F64:F64", "WIDEN", "SUM", 2, gaps=True),
        *reading("U8:I8 I8:I8 U16:I16 I16:I16 F32:I32 F64:I64", "RANK", "MAX", gaps=True),
    ],
    "wide_gaps": [
        *reading("U8:I32 U16:I64 I16:I64", "WIDEN", gaps=True),
        *reading("U8:I32 U16:I32 I16:I32", "WIDEN", "SUM", 2, gaps=True),
    ],
    "rare_gaps": reading("F16:F32 BF16:F32", "WIDEN", "SUM", 2, gaps=True),
    "gaps_in_trees": only_if(
        "SPECIALIZES",
        reading("U8:I32", "WIDEN", gaps=True) + reading("U8:I32 I16:I32 F32:F32", "WIDEN", "SUM", 2, gaps=True),
    ),
    "fused_gaps": only_if(
        "SPECIALIZES",
        ending(reading("U8:I16", "WIDEN", gaps=True), "SMALL_MEAN")
        + ending(reading("F32:F32", "WIDEN", "SUM", 2, gaps=True), "MEAN"),
    ),
    # Whatever else a source needs is done as it is copied to lanes.
    "conversions": [
        *(Kind("ANY_TYPE", lane, "ANY_PREPARE", "ANY_OPERATOR") for lane in ["I8", "I16", "I32", "I64", "F32", "F64"]),
        *reading("F32:F64 F64:F64", "POWER"),
        *reading("F16:F32", "WIDEN"),
        *reading("U8:I8 U16:I16 I16:I16 U32:I32 I32:I32 U64:I64 I64:I64 F32:I32 F64:I64", "RANK", "MEDIAN"),
        *reading("U8:I8 U16:I16 I16:I16 F32:I32 F64:I64", "RANK", "MEDIAN", 2, gaps=True),
    ],
    "epilogues": [
        *epilogues("MEAN", "F32:F32:F32 F32:F32:F16 F32:F32:BF16 F64:F64:F64 I16:F32:F32 I32:F32:F32 I64:F64:F64"),
        *epilogues("MEAN", "I32:F64:F32 I64:F64:F32"),
        *epilogues("MEAN", "I16:F32:F32 I32:F32:F32 F32:F32:F32 F32:F32:F16 F64:F64:F64", 2),
        *epilogues("ROOT_MEAN", "F32:F32:F32 F32:F32:F16 F32:F32:BF16 F64:F64:F64 I32:F32:F32"),
        *epilogues("SMALL_MEAN", "I16:I16:U8"),
        *epilogues("SMALL_MEAN", "I16:I16:U8", 2),
        *epilogues("CODE_MEAN", "I16:F32:U8 I32:F32:U8 I32:F32:U16"),
        *epilogues("CODE_MEAN", "I16:F32:U8 I32:F32:U8 I32:F32:U16", 2),
        # All that can occur, as no general loop takes their reciprocal factors.
        *epilogues("CODE_MEAN", "I16:F64:U8 I32:F64:U8 I64:F64:U8 I32:F64:U16 I64:F64:U16 I64:F64:U32"),
        *epilogues("REAL", "I16:F32:U8 I32:F32:U8 I32:F32:U16 I32:F64:U16 F64:F64:F32 F64:F64:F64"),
        *epilogues("REAL", "I16:F32:U8 I32:F32:U16", 2),
        *epilogues("REAL", "F64:F64:F32 F64:F64:F64", 3),
        *epilogues("MIDPOINT", "I8:I8:U8 I16:I16:U16 I8:F32:F32 I16:F32:F32 I32:F32:F32 I64:F64:F64", 3),
        *epilogues("INTEGER", "I16:I64:U64 I32:I64:U64"),
        *epilogues("INTEGER", "I16:I64:U64 I32:I64:U64", 2),
        *epilogues("FROM_KEYS", "I8:I8:U8 I16:I16:U16 I16:I16:F16 I32:I32:F32 I64:I64:F64 I64:I64:U64"),
        *epilogues("FROM_KEYS", "I32:I32:F32 I32:I32:U8 I32:I32:U16 I32:I32:F16", 2),
        *epilogues("FROM_KEYS", "I8:I8:ANY_TYPE I16:I16:ANY_TYPE I32:I32:ANY_TYPE I64:I64:ANY_TYPE"),
        *epilogues("REAL", "ANY_TYPE:F32:ANY_TYPE ANY_TYPE:F64:ANY_TYPE"),
        *epilogues("INTEGER", "ANY_TYPE:I64:ANY_TYPE"),
        *epilogues("EMPTINESS", "ANY_TYPE:F64:ANY_TYPE"),
    ],
    # Those of single algorithms.
    "integer_sums": [
        *ready("I16 I32 I64", "SUM"),
        *reading("U8:I16 I8:I16 U8:I32 I8:I32 U16:I32 I16:I32 I32:I64", "WIDEN"),
    ],
    "overviews": [*reading("U8:I16 U16:I32 I16:I32", "WIDEN"), *ready("F32", "SUM"), *ready("U8", "MAX", "MIN")],
    "widest_sums": reading("U16:I64 I16:I64", "WIDEN"),
    "moments": moments("F32 F64") + ending(moments("F32 F64"), "REAL"),
    "short_moments": only_if(
        "SPECIALIZES",
        moments("U8 U16 I16")
        + moments("U8 U16 I16 F32 F64", gaps=True)
        + ending(moments("F32 F64", gaps=True), "REAL"),
    ),
    "searches": reading("U8:I32 I8:I32 U16:I32 I16:I32 F32:I32 F64:I64", "RANK", "ARGMAX", 2),
    "keys": ready("I8 I16 I32 I64", "MEDIAN", "MODE"),
    "median_keys": ready("I8 I16 I32 I64", "MEDIAN"),
    "medians": [
        *ending(INTEGER_MEDIANS + FLOAT_MEDIANS, "MIDPOINT"),
        *ending(INTEGER_MEDIANS, "MIDPOINT", "F32"),
        *only_if("SPECIALIZES and not MAX_KEEPS_NAN", ending(FLOAT_MEDIANS, "MIDPOINT"), quick=True),
    ],
    "modes": ending(reading(LABELS, "RANK", "MODE") + reading(LABELS, "RANK", "MODE", 2, gaps=True), "FROM_KEYS"),
}


OWN_LOOPS = ("epilogues", "keys", "median_keys", "medians", "modes")  # these take a Kind, and the others a Reducer
# Each kind inlines all of its loop before the compiler prunes it, so kinds that are unlike the others have their own.
LOOP_NAMES = {
    **dict.fromkeys(["gaps", "wide_gaps", "rare_gaps"], "gaps_loop"),
    **dict.fromkeys(["moments", "short_moments"], "moments_loop"),
    "fused_gaps": "means_loop",
}

PREPARE = """
cdef Cells {name}_prepare(
    const Numbers* n, vec v, const char* p, Py_ssize_t tap, int lanes, bint defers
) noexcept nogil:
    return prepare_as({kind}, n, v, p, tap, lanes, defers)
"""
FINISH = """
cdef vec {name}_finish(const Emitter* e, vec v, vec divisor) noexcept nogil:
    return finish_as({kind}, e, v, divisor)
"""
REDUCE = """
cdef Cells {name}_combine(const Numbers* n, Cells a, Cells b, bint any_order) noexcept nogil:
    return combine_as({kind}, n, a, b, any_order)

cdef void {name}(const Block* block, const void* task) noexcept nogil:
    cdef Numbers numbers
    cdef Reducer r
    start_reducer(&r, {kind}, <const Reading*>task, &numbers)
    r.prepare, r.combine, r.finish = {prepare}, {name}_combine, {finish}
    keep_long_steps_apart(&r, {kind})
    {loop}(r, {common}, block, task)
"""
OWN = """
cdef void {name}(const Block* block, const void* task) noexcept nogil:
    loop({kind}, block, task)
"""
ENTER = """
if {needs}:
    add_loop(&loops, {kind}, {name})
"""


def source_of(group: str, name: str, kind: Kind) -> str:
    prepares, finishes = kind.prepare != "READY", kind.ending != "AS_IS" and not (kind.gaps or kind.fields == 3)
    template = OWN if group in OWN_LOOPS else PREPARE * prepares + FINISH * finishes + REDUCE
    return (template + ENTER).format(
        name=name,
        kind=f"Kind({', '.join(map(str, (*kind[:8], kind.result or kind.lane)))})",
        prepare=f"{name}_prepare" if prepares else "NULL",
        finish=f"{name}_finish" if finishes else "NULL",
        common=not group.startswith("rare") and kind.source != "ANY_TYPE",
        loop=LOOP_NAMES.get(group, "loop"),
        needs=kind.needs,
    )


if __name__ == "__main__":
    for group, kinds in GROUPS.items():
        sources = (source_of(group, f"{group}_{number}", kind) for number, kind in enumerate(kinds))
        Path(sys.argv[1], f"{group}.pxi").write_text("".join(sources))
