import importlib
import sys
from unittest.mock import MagicMock

import pytest

import hedgerow as hr


@pytest.mark.parametrize(
    ("extra", "package"),
    [("sklearn", "sklearn"), ("river", "river"), ("sktime", "sktime"), ("spark", "pyspark")],
)
def test_a_missing_extra_names_the_install_command(extra, package, monkeypatch):
    module = f"hedgerow.integrations.{extra}"
    monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=rf'pip install "hedgerow\[{extra}\]"'):
        importlib.import_module(module)


def test_a_pandas_on_spark_frame_is_told_how_to_become_a_spark_frame():
    frame = type("DataFrame", (), {"__module__": "pyspark.pandas.frame"})()
    with pytest.raises(hr.InputError, match=r"to_spark\(\)"):
        hr.combine_table(frame)


@pytest.fixture
def spark_frame(monkeypatch):
    """A frame that can do nothing, of a pyspark that is only names."""
    frame, before = type("DataFrame", (), {"__module__": "pyspark.sql.dataframe"}), set(sys.modules)
    for name in ("pyspark", "pyspark.errors", "pyspark.sql", "pyspark.sql.types"):
        monkeypatch.setitem(sys.modules, name, MagicMock(DataFrame=frame, __spec__=None))
    yield frame()
    for name in set(sys.modules) - before:
        if name.startswith("hedgerow.integrations.spark"):
            del sys.modules[name]


@pytest.mark.parametrize("role", ["sample", "threshold"])
def test_spark_refuses_samples_and_thresholds_before_it_reads_anything(spark_frame, role):
    with pytest.raises(hr.InputError, match=f"{role}.* does not work on Spark"):
        hr.combine_table(spark_frame, **{role: "draw"})
