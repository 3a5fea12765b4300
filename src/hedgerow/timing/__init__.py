"""When an outcome may be used. `timetable.Timetable` gives the answer, for every interface.

Arrays need only `delay`, so neither it nor this file imports polars.
"""
