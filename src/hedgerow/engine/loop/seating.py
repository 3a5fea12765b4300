"""Keeps a round's experts in the first columns of the state, so that rules need no indexes.

The state of a series, or of a pool, is one block of the engine's memory:

    seen | number in each seat | seat of each number | scalars | records | rows x capacity | tail

An expert's number is its order of arrival in the block. The records are a series' `PerItem`. The
tail is further rows, which are never seated: a series' `PerPair`, or a pool's `PerContext`.
"""

from hedgerow.compiler.jit import inlined
from hedgerow.shapes import Floats, Integers

#: The columns of the table of blocks. POOL is a series' pool's block, or its own.
START, SIZE, CAPACITY, SCALARS, ROWS, ROW_COUNT, POOL = range(7)
BLOCK_FIELDS = 7


@inlined
def seat(memory: Floats, block: Integers, roster: Integers) -> None:
    """Move the state of expert `roster[i]` to column i, for each i."""
    start, capacity = block[START], block[CAPACITY]
    numbers, seats = memory[start + 1 :], memory[start + 1 + capacity :]
    for i in range(len(roster)):
        number, sitter = roster[i], int(numbers[i])
        memory[start] = max(memory[start], number + 1)
        if sitter == number:
            continue
        other = int(seats[number])
        numbers[i], numbers[other], seats[number], seats[sitter] = number, sitter, i, other
        for row in range(block[ROWS], block[ROWS] + block[ROW_COUNT] * capacity, capacity):
            memory[row + i], memory[row + other] = memory[row + other], memory[row + i]
