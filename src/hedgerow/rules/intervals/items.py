"""What is remembered of the errors of each item, such as an hour or a product."""

import numpy as np

from hedgerow.compiler.parts import Given, Part, PerItem, Scalar
from hedgerow.shapes import Integers

#: The fields of a record. ERROR is the item's mean error, over the series' recent one.
NAME, KEPT_UNTIL, COUNT, ERROR, BIAS, SCATTER = range(6)
FIELDS = 6
#: The first records are for the places in a round. In a longer round, neighbours share one.
PLACES = 48
#: The others are for names. A name leads to a bucket of so many, which are half full at most.
BUCKET, PER_BUCKET = 16, 8


def records_for(named_items: Integers) -> Integers:
    """How many a series needs, whose longest round has so many items with names."""
    buckets = 2 ** np.ceil(np.log2(np.maximum(named_items / PER_BUCKET, 1)))
    return PLACES + np.where(named_items, BUCKET * buckets, 0).astype(np.int64)


class ItemRecords(Part):
    """An item is known by its name once that has had an outcome, and until then by its place.

    So products are told apart as they come and go, and a date is known as a horizon. The room for
    names depends only on the longest round so far, however many names there have been.
    """

    records = PerItem(fields=FIELDS, count=records_for)
    #: A power of 2, or 0 before the first name.
    buckets = Scalar()

    names = Given(name="item_name")
    displaced = Given(name="displaced")

    def make_room(self, cells: int) -> None:
        """A new bucket starts as a copy of the one that its names used to lead to."""
        while self.names[0, 0] and self.buckets * PER_BUCKET < cells:
            held = int(self.buckets) * BUCKET
            if PLACES + max(2 * held, BUCKET) > len(self.records):
                return
            for record in range(PLACES, PLACES + held):
                for field in range(FIELDS):
                    self.records[record + held, field] = self.records[record, field]
            self.buckets = max(2 * self.buckets, 1.0)

    def place(self, cell: int, cells: int) -> int:
        return (cell + int(self.displaced[0, cell])) * PLACES // max(cells, PLACES)

    def find(self, cell: int, place: int) -> int:
        """The record to go by."""
        record = self.look_up(cell)
        return record if record and self.records[record, NAME] == self.names[0, cell] else place

    def claim(self, cell: int, update: float) -> int:
        """The record of the cell's name, or 0. Each outcome in it keeps it for one update more."""
        record = self.look_up(cell)
        if record:
            if self.records[record, NAME] != self.names[0, cell]:
                for field in range(FIELDS):
                    self.records[record, field] = 0.0
                self.records[record, NAME] = self.names[0, cell]
            self.records[record, KEPT_UNTIL] = update + self.records[record, COUNT] + 1
        return record

    def look_up(self, cell: int) -> int:
        """The record of the cell's name, or the one that it would replace. 0 if it has no name."""
        name = self.names[0, cell]
        if not (name and self.buckets):
            return 0
        first = stalest = PLACES + BUCKET * (int(name) & (int(self.buckets) - 1))
        for record in range(first, first + BUCKET):
            if self.records[record, NAME] == name:
                return record
            if self.records[record, KEPT_UNTIL] < self.records[stalest, KEPT_UNTIL]:
                stalest = record
        return stalest
