"""Keys that are sorted once, for many reductions."""

import dataclasses
from typing import Any

from . import _core


@dataclasses.dataclass(frozen=True, eq=False)
class Groups:
    """What group() gives, which reduce_by_key() takes in place of keys and their size.

    The elements with key k are at positions[offsets[k] : offsets[k + 1]], in their order. Those with a
    negative key come last. Both arrays are of the keys' library, on the keys' device.
    """

    positions: Any
    offsets: Any

    @property
    def size(self) -> int:
        """The number of results that the keys give."""
        return int(self.offsets.shape[0]) - 1


def group(keys: Any, size: int, *, index_dtype: Any = None, strategy: str | None = None) -> Groups:
    """Sort 1-d keys once, on their device, for many calls of reduce_by_key().

    A key of size or more raises InvalidError, on a GPU from synchronize() or the next call on the stream.
    The positions and offsets are int32 if that holds them, unless index_dtype says otherwise.
    """
    return Groups(*_core.run("group", (keys,), key_size=size, index_dtype=index_dtype, strategy=strategy))
