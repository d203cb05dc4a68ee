"""The gradient of a user's instruction over segments or keys, or as a scan, if its combine only adds.

Such a call is a lift of each element, the same call with plain sums, and a finish. parts.h has those ends.
"""

from collections.abc import Sequence

from ._call import Array, Call
from ._framework import Framework, along, take
from ._keyed_gradients import of_keyed
from ._scan_gradients import of_scan


def of_additive(
    framework: Framework, call: Call, inputs: Sequence[Array], given: Sequence[Array]
) -> Sequence[Array]:
    xp, count = framework.xp, call.traits.reduced_inputs
    lift, finish = Call(call.name, step="lift"), Call(call.name, step="finish")
    tables, rest = inputs[:count], list(inputs[count:])
    shape = xp.broadcast_shapes(*(x.shape for x in tables))
    (axis,) = call.axes(len(shape))
    picked = [xp.broadcast_to(framework.widened(x), shape) for x in tables]
    weights = along(rest.pop(0), axis, len(shape)) if call.is_weighted else None
    gather = framework.rows_within(rest.pop(0), shape[axis]) if call.gathers else None
    if gather is not None:
        picked = [take(x, axis, gather) for x in picked]
    elements = picked if weights is None else [picked[0] * framework.widened(weights)]

    adding = call._replace(name="sum", dtype=None, fill=None, gathers=False, is_weighted=False, strategy=None)
    states = framework.run(lift, *elements)
    sums = [framework.one(adding, state, *rest) for state in states]
    counts = framework.one(adding._replace(name="count_nonzero"), xp.ones_like(states[0], dtype=bool), *rest)
    of_states = []
    for state, dy in zip(
        states, framework.run(finish._replace(backward=True), *sums, counts, *given), strict=True
    ):
        arrays, of_sum = (state, *rest), [xp.where(counts > 0, dy, 0)]
        found = (
            of_scan(framework, adding, arrays, of_sum)
            if call.scans
            else of_keyed(framework, adding, arrays, of_sum, [True])
        )
        of_states.append(found[0])

    # An element that no row takes may hold anything, and so have any slope.
    is_unused = of_states[0] == 0
    for gradient in of_states[1:]:
        is_unused = is_unused & (gradient == 0)
    terms = [
        xp.where(is_unused, 0, dx)
        for dx in framework.run(lift._replace(backward=True), *elements, *of_states)
    ]
    of_weights = []
    if weights is not None:
        of_weights = [framework.sum_like(xp.where(is_unused, 0, terms[0] * picked[0]), weights).flatten()]
        terms = [terms[0] * framework.widened(weights)]
    if gather is not None:
        terms = [framework.one(Call("sum", axis=(axis,), key_size=shape[axis]), dx, gather) for dx in terms]
    return [framework.sum_like(dx, x) for dx, x in zip(terms, tables, strict=True)] + of_weights
