"""The checked build, which WIDEFIT_BOUNDSCHECK=1 chooses: a kernel that leaves an array raises IndexError.

Numba's own checks let a negative index wrap around and cut a slice short, which would hide the same mistakes. So
kernels count from the start, even for the last element.
"""

import os
from typing import Any

from numba import types
from numba.core.cgutils import if_unlikely, unpack_tuple
from numba.np import arrayobj

CHECKED = os.environ.get("WIDEFIT_BOUNDSCHECK") == "1"
_OPEN_END = 2**63 - 1  # the stop of a slice that gives none
_unchecked_indexing = arrayobj.basic_indexing


def _fail_if(context: Any, builder: Any, is_outside: Any, what: str) -> None:
    with if_unlikely(builder, is_outside):
        message = f"{what} is out of bounds in {context.fndesc.modname}.{context.fndesc.qualname}"
        context.call_conv.return_user_exc(builder, IndexError, (message,))


def check_vector(context: Any, builder: Any, array: Any, offset: Any, size: int) -> None:
    """Emit the check that a contiguous array has `size` bytes from the element at `offset`."""
    if CHECKED:
        room = builder.mul(builder.sub(array.nitems, offset), array.itemsize)
        starts_outside = builder.icmp_unsigned(">", offset, array.nitems)
        ends_outside = builder.icmp_signed("<", room, room.type(size))
        _fail_if(context, builder, builder.or_(starts_outside, ends_outside), "A vector")


def _checked_indexing(context: Any, builder: Any, kind: Any, array: Any, kinds: Any, indices: Any, **rest: Any) -> Any:
    """Compared as an unsigned number, a negative index is too large."""
    is_kernel = not context.enable_nrt and not context.fndesc.modname.startswith("numba.")
    for index_kind, index, length in zip(kinds, indices, unpack_tuple(builder, array.shape)) if is_kernel else ():
        if isinstance(index_kind, types.SliceType):
            span = context.make_helper(builder, index_kind, value=index)
            stop = builder.select(builder.icmp_signed("==", span.stop, length.type(_OPEN_END)), length, span.stop)
            ends_outside = [builder.icmp_unsigned(">", end, length) for end in (span.start, stop)]
            _fail_if(context, builder, builder.or_(*ends_outside), "A slice")
        else:
            position = context.cast(builder, index, index_kind, types.intp)
            _fail_if(context, builder, builder.icmp_unsigned(">=", position, length), "An index")
    return _unchecked_indexing(context, builder, kind, array, kinds, indices, **rest)


if CHECKED:
    arrayobj.basic_indexing = _checked_indexing
