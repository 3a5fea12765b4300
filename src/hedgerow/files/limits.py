"""How large an input may be. Polars aborts when memory runs out, so size is checked first."""

from hedgerow.errors import InputError

MAX_BYTES = 8 * 2**30
MAX_CELLS = 1_000_000_000
MAX_COLUMNS = 50_000


def check_bytes(size: int) -> None:
    """Refuse a file too large to read."""
    if size > MAX_BYTES:
        raise InputError(
            f"It is larger than the limit of {MAX_BYTES >> 30} GB. Split it by series."
        )


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table too large to combine."""
    if columns > MAX_COLUMNS:
        raise InputError(f"It has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"It has {rows:,} rows of {columns:,} columns, and the limit is {MAX_CELLS:,} cells. "
            "Split it by series."
        )
