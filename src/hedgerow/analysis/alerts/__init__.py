"""Notices the rounds that are unlike their own past.

`review.py` takes the steps in turn. `measures.py` lists what is odd for a series or an expert,
`screen.py` keeps what is also rare in the whole table, and `grouping.py` makes sentences of it.
"""
