"""Writes the tables of docs/performance.md: all of them, or those named as arguments."""

import sys

from benchmarks import pages
from benchmarks.speed import arrays, command, features, streams, tables

SECTIONS = {
    "opera": arrays.against_opera,
    "rules": arrays.every_rule,
    "shapes": arrays.other_shapes,
    "hindsight": arrays.hindsight,
    "growth": tables.growth,
    "leaving": tables.leaving,
    "options": features.options,
    "next": features.next_round,
    "streams": streams.in_memory,
    "durable": streams.durable,
    "tables": tables.large,
    "results": tables.results,
    "command": command.start_up,
}

if unknown := set(sys.argv[1:]) - SECTIONS.keys():
    sys.exit(f"There is no section {unknown.pop()!r}. Choose from: {', '.join(SECTIONS)}.")
for name in sys.argv[1:] or SECTIONS:
    table = SECTIONS[name]()
    print(table, end="\n\n", flush=True)
    pages.fill("performance.md", {name: table})
