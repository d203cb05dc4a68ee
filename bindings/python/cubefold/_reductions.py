"""The reductions that have functions of their own, and the running sum and product."""

from typing import TYPE_CHECKING, Any

from ._call import Array, Axis, Bound, describe
from ._core import InvalidError
from ._function import bind, named

if TYPE_CHECKING:
    from ._core import _Adding, _Cumulative, _Plain, _Ranking, _Spread


def _plain(name: str, doc: str) -> "_Plain":
    def plain(
        x: Array,
        axis: Axis = None,
        keepdims: bool = False,
        dtype: Any = None,
        out: Any = None,
        *,
        where: Array = None,
        initial: float | None = None,
        strategy: str | None = None,
        batch_invariant: bool = False,
    ) -> Bound:
        call = describe(
            name,
            axis,
            keepdims=keepdims,
            dtype=dtype,
            initial=initial,
            strategy=strategy,
            batch_invariant=batch_invariant,
        )
        return bind(call, (x,), out, where)

    return named(name, doc, plain)


def _adding(name: str, doc: str) -> "_Adding":
    def adding(
        x: Array,
        axis: Axis = None,
        keepdims: bool = False,
        dtype: Any = None,
        out: Any = None,
        reproducible: bool = False,
        *,
        where: Array = None,
        initial: float | None = None,
        strategy: str | None = None,
        batch_invariant: bool = False,
    ) -> Bound:
        call = describe(
            name,
            axis,
            keepdims=keepdims,
            dtype=dtype,
            initial=initial,
            strategy=strategy,
            batch_invariant=batch_invariant,
        )
        return bind(call._replace(reproducible=reproducible), (x,), out, where)

    return named(name, f"{doc} With reproducible, its bits depend on no order, plan or device.", adding)


def _spread(name: str, doc: str) -> "_Spread":
    def spread(
        x: Array,
        axis: Axis = None,
        correction: float = 0,
        keepdims: bool = False,
        dtype: Any = None,
        out: Any = None,
        *,
        where: Array = None,
        ddof: float = 0,
        strategy: str | None = None,
        batch_invariant: bool = False,
    ) -> Bound:
        if correction and ddof:
            raise InvalidError(f"{name}: ddof is another name for correction, so give only one")
        call = describe(
            name, axis, keepdims=keepdims, dtype=dtype, strategy=strategy, batch_invariant=batch_invariant
        )
        return bind(call._replace(correction=correction or ddof), (x,), out, where)

    return named(name, f"{doc} ddof is NumPy's name for the correction.", spread)


def _ranking(name: str, doc: str) -> "_Ranking":
    def ranking(
        x: Array,
        k: int,
        axis: int = -1,
        largest: bool = True,
        index_dtype: Any = None,
        out: Any = None,
        *,
        strategy: str | None = None,
        batch_invariant: bool = False,
    ) -> Bound:
        call = describe(
            name, axis, index_dtype=index_dtype, strategy=strategy, batch_invariant=batch_invariant
        )
        return bind(call._replace(k=k, largest=largest, with_indices=name == "topk"), (x,), out)

    return named(name, doc, ranking)


def _cumulative(name: str, results: str, first: int) -> "_Cumulative":
    def cumulative(
        x: Array,
        axis: int | None = None,
        dtype: Any = None,
        include_initial: bool = False,
        *,
        out: Any = None,
        strategy: str | None = None,
        batch_invariant: bool = False,
    ) -> Bound:
        call = describe(name, axis, dtype=dtype, strategy=strategy, batch_invariant=batch_invariant)
        return bind(call._replace(scans=True, include_initial=include_initial), (x,), out)

    doc = (
        f"The running {results} along an axis, which only a 1-d array may leave out.\n\n"
        f"With include_initial, the result is longer by one and starts with {first}."
    )
    return named(f"cumulative_{name}", doc, cumulative)


sum = _adding("sum", "The sum.")
mean = _adding("mean", "The mean.")
prod = _plain("prod", "The product.")
max = _plain("max", "The greatest element, or NaN if there is one.")
min = _plain("min", "The least element, or NaN if there is one.")
minmax = _plain("minmax", "The least and the greatest element, from one pass.")
maxabs = _plain("maxabs", "The greatest magnitude.")
argmax = _plain("argmax", "The index of the first greatest element or the first NaN. dtype is its type.")
argmin = _plain("argmin", "The index of the first least element or the first NaN. dtype is its type.")
any = _plain("any", "Whether any element is not zero.")
all = _plain("all", "Whether no element is zero.")
count_nonzero = _plain("count_nonzero", "How many elements are not zero.")
var = _spread("var", "The sum of squared deviations, over the count less the correction.")
std = _spread("std", "The square root of var.")
logsumexp = _plain("logsumexp", "The logarithm of the sum of exponentials, with no overflow.")
l1norm = _plain("l1norm", "The sum of magnitudes.")
l2norm = _plain("l2norm", "The root of the sum of squares, with no overflow or underflow.")
nansum = _plain("nansum", "The sum of the elements that are not NaN.")
nanmean = _plain("nanmean", "The mean of the elements that are not NaN.")
nanmax = _plain("nanmax", "The greatest element that is not NaN.")
nanmin = _plain("nanmin", "The least element that is not NaN.")
nanprod = _plain("nanprod", "The product of the elements that are not NaN.")
nanargmax = _plain("nanargmax", "The index of the first greatest element that is not NaN, or -1 if all are.")
nanargmin = _plain("nanargmin", "The index of the first least element that is not NaN, or -1 if all are.")
nanvar = _spread("nanvar", "The variance of the elements that are not NaN.")
nanstd = _spread("nanstd", "The square root of nanvar.")
topk = _ranking("topk", "The k best along one axis, best first, as (values, indices).")
argtopk = _ranking("argtopk", "The indices of the k best along one axis, best first.")
cumulative_sum = _cumulative("sum", "sums", 0)
cumulative_prod = _cumulative("prod", "products", 1)
