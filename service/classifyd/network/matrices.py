"""Matrix products and transposes for compiled code.

The matrices of a network are small, and already in the layout that a product wants. A BLAS
would repack them at every call, and would sum in an order that depends on the number of rows.
"""

from typing import Any

from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from classifyd.network.compiling import Floats, Matrix, compiled, inlined
from classifyd.network.vectors import (
    FLOATS,
    INTEGERS,
    LANES,
    broadcast,
    call_llvm,
    load,
    splat,
    store,
    vector_pointer,
)

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

# A tile of the result stays in registers while it is summed. AVX-512 has room for 6 x 4 vectors.
_TILE_ROWS = 6
_TILE_VECTORS = 4 if "+avx512f" in _FEATURES else 1
_DEPTH_BLOCK = 256


def _type_matrix(_: Any, array: Any, start: Any, rows: Any, columns: Any) -> Any:
    result = types.float32[:, ::1]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(result)(context, builder)
        size = cgutils.intp_t(4)
        data = builder.gep(source.data, [arguments[1]])
        strides = [builder.mul(arguments[3], size), size]
        return populate_array(view, data, arguments[2:], strides, size, meminfo=None)._getvalue()

    return result(array, types.intp, types.intp, types.intp), generate


matrix = intrinsic(_type_matrix)
"""`matrix(array, start, rows, columns)`: a view that begins at a flat position, unchecked."""


def _tile(rows: int, vectors: int) -> Any:
    """`tile(out, left, right, row, column, first, last)`: a block of the product, over a depth."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, left, right = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments, strict=False)
        )
        row, column, first, last = arguments[3:]
        down = [builder.add(row, row.type(i)) for i in range(rows)]
        across = [builder.add(column, row.type(j * LANES)) for j in range(vectors)]

        def element(array: Any, layout: str, i: Any, j: Any) -> Any:
            shape = cgutils.unpack_tuple(builder, array.shape)
            return cgutils.get_item_pointer2(
                context, builder, array.data, shape, (), layout, (i, j)
            )

        def vector(array: Any, i: Any, j: Any) -> Any:
            return builder.bitcast(element(array, "C", i, j), FLOATS.as_pointer())

        places = [vector(out, i, j) for i in down for j in across]
        sums = [cgutils.alloca_once_value(builder, builder.load(at, align=4)) for at in places]
        with cgutils.for_range(builder, last, start=first) as loop:
            factors = [builder.load(vector(right, loop.index, j), align=4) for j in across]
            for n, i in enumerate(down):
                scalar = builder.load(element(left, signature.args[1].layout, i, loop.index))
                scale = broadcast(builder, scalar)
                for total, factor in zip(sums[n * vectors :], factors, strict=False):
                    added = call_llvm(builder, "fmuladd", scale, factor, builder.load(total))
                    builder.store(added, total)
        for total, at in zip(sums, places, strict=True):
            builder.store(builder.load(total), at, align=4)

    def typed(
        _: Any, out: Any, left: Any, right: Any, i: Any, j: Any, first: Any, last: Any
    ) -> Any:
        return types.void(out, left, right, *[types.intp] * 4), generate

    return intrinsic(typed)


def _panel(vectors: int) -> Any:
    """All the rows of the product, for as many columns as fit into `vectors`."""
    tall_tile, flat_tile = _tile(_TILE_ROWS, vectors), _tile(1, vectors)

    def panel(out: Matrix, left: Matrix, right: Matrix, column: int, first: int, last: int) -> int:
        tall_rows = len(out) - len(out) % _TILE_ROWS
        for row in range(0, tall_rows, _TILE_ROWS):
            tall_tile(out, left, right, row, column, first, last)
        for row in range(tall_rows, len(out)):
            flat_tile(out, left, right, row, column, first, last)
        return column + vectors * LANES

    return inlined(panel)


_wide_panel = _panel(_TILE_VECTORS)
_half_panel = _panel(max(_TILE_VECTORS // 2, 1))
_narrow_panel = _panel(1)


@compiled
def add_product(out: Matrix, left: Matrix, right: Matrix) -> None:
    """out[m, n] += left[:m, :k] @ right[k, n]. `left` may be larger, and may be a transpose."""
    depth, columns = right.shape
    for first in range(0, depth, _DEPTH_BLOCK):
        last = min(first + _DEPTH_BLOCK, depth)
        column = len(out) * 0
        while column < columns:
            if columns - column >= _TILE_VECTORS * LANES:
                column = _wide_panel(out, left, right, column, first, last)
            elif columns - column >= 2 * LANES:
                column = _half_panel(out, left, right, column, first, last)
            else:
                column = _narrow_panel(out, left, right, column, first, last)


@inlined
def add_scaled(out: Floats, row: Floats, factor: float) -> None:
    for at in range(0, len(out), LANES):
        store(out, at, load(out, at) + factor * load(row, at))


@inlined
def add_row_sum(out: Floats, rows: Matrix, factor: float) -> None:
    for at in range(0, len(out), LANES):
        total = splat(0.0)
        for row in range(len(rows)):
            total = total + load(rows, row * len(out) + at)
        store(out, at, load(out, at) + factor * total)


@inlined
def set_scaled(out: Floats, row: Floats, factor: float) -> None:
    for at in range(0, len(out), LANES):
        store(out, at, factor * load(row, at))


def _type_transpose_block(_: Any, out: Any, source: Any, row: Any, column: Any) -> Any:
    half = LANES // 2
    zips = [[start + i // 2 + i % 2 * LANES for i in range(LANES)] for start in (0, half)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def block(value: Any, i: Any, j: Any) -> list[Any]:
            array = context.make_array(out)(context, builder, value)
            width = builder.extract_value(array.shape, 1)
            starts = [builder.mul(builder.add(i, i.type(n)), width) for n in range(LANES)]
            return [vector_pointer(builder, array.data, builder.add(at, j)) for at in starts]

        rows = [builder.load(at, align=4) for at in block(arguments[1], *arguments[2:])]
        # Zipping the top half with the bottom half rotates an element's index by one bit.
        for _ in range(LANES.bit_length() - 1):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(a, b, INTEGERS(z)) for a, b in pairs for z in zips]
        for value, at in zip(rows, block(arguments[0], arguments[3], arguments[2]), strict=True):
            builder.store(value, at, align=4)

    return types.void(out, source, types.intp, types.intp), generate


_transpose_block = intrinsic(_type_transpose_block)


@compiled
def transpose(out: Matrix, source: Matrix) -> None:
    """Both of the dimensions are padded."""
    for row in range(0, source.shape[0], LANES):
        for column in range(0, source.shape[1], LANES):
            _transpose_block(out, source, row, column)
