"""What `hedgerow state` does to a file, without the terminal."""

from types import SimpleNamespace

from hedgerow.state import open_log


def read(path):
    with open_log(path) as log:
        history = log.history()
        return SimpleNamespace(table=history.table, history=history, standings=log.standings())


def undo(path):
    with open_log(path) as log:
        return log.undo()


def retire(path, name):
    with open_log(path) as log:
        return log.retire(name)
