"""Asking the processor for a table's row before a compiled loop needs it.

With a million nodes a table is far larger than the cache, and a loop would spend most of its time waiting.
Tables that are read out of order should also be allocated by NumPy, which asks for large pages, as Numba does not.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tcascade.arrays import Array
from tcascade.runtime.compiled import inner

AHEAD = 24  # steps of a loop


@inner
def ahead(rows: Array, step: int) -> int:
    """The row that a loop over `rows` will soon reach."""
    return int(rows[np.uint64(min(step + AHEAD, len(rows) - 1))])


def _prefetch(typing: Any, table: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = context.make_array(table)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(values.strides, 0))
        address = cgutils.pointer_add(builder, values.data, offset, cgutils.voidptr_t)
        hints = [cgutils.int32_t(each) for each in (0, 3, 1)]  # to read, into every cache, as data
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *hints)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch"), [address, *hints])
        return context.get_dummy_value()

    return types.none(table, types.intp), emit


prefetch: Any = intrinsic(_prefetch)
"""`prefetch(table, row)` starts to load the row. It changes no result, even if there is no such row."""
