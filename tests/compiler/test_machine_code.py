import math
import re
import subprocess
import sys
from functools import cache

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

import hedgerow as hr
from hedgerow.compiler import build, internals, numerics
from hedgerow.engine.loop.drive import SIGNATURE, drive
from hedgerow.engine.program import program_for
from hedgerow.rules.base import weighted_mean
from tests.worlds import ragged


@cache
def compiled(function):
    return numba.njit(lambda *arguments: function(*arguments))


def elementwise(function, *arrays):
    return np.vectorize(compiled(function))(*arrays)


def test_exp_matches_numpy_over_its_whole_range():
    x = np.concatenate([np.linspace(-708, 709, 20_001), np.geomspace(1e-300, 1, 500)])
    assert_allclose(elementwise(numerics.exp, x), np.exp(x), rtol=1e-15)
    assert elementwise(numerics.exp, [0.0, -709.0, -np.inf]).tolist() == [1, 0, 0]


def test_log_matches_numpy_over_its_whole_range():
    x = np.concatenate([np.geomspace(3e-308, 1e308, 20_001), np.linspace(0.5, 2, 3001)])
    assert_allclose(elementwise(numerics.log, x), np.log(x), rtol=1e-15)


def test_log_ratio_keeps_the_digits_of_a_ratio_near_1():
    step = np.geomspace(2.0**-50, 2.0**20, 71)
    for scale in (2.0**-190, 3.0, 2.0**190):
        a, b = scale + scale * step, np.full_like(step, scale)
        exact = np.log1p((a - b) / b)
        assert_allclose(elementwise(numerics.log_ratio, a, b), exact, rtol=1e-15)
        assert_allclose(elementwise(numerics.log_ratio, b, a), -exact, rtol=1e-15)


def test_hypot_neither_overflows_nor_underflows():
    a, b = np.meshgrid(*[[0, 5e-324, *np.geomspace(1e-307, 1e307, 124)]] * 2)
    assert_allclose(elementwise(numerics.hypot, a, -b), np.hypot(a, b), rtol=1e-15)


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="looks at machine code")
def test_the_weighted_mean_is_vectorised():
    """A small change of wording can stop LLVM from seeing a running minimum."""
    mean = compiled(weighted_mean)
    mean(*np.ones((3, 20)))
    assert "llvm.vector.reduce.fmin" in mean.inspect_llvm(mean.signatures[-1])


class Headcounter(hr.rules.Rule):
    tally = hr.rules.PerExpert()

    def predict(self, forecasts, present, combined, weights):
        weights[:] = 0.0
        for cell in range(len(combined)):
            combined[cell] = 100 * len(self.tally) + 10 * len(present) + forecasts.shape[1]
            combined[cell] += np.isnan(forecasts[cell]).sum() / 10


def test_a_rule_of_ones_own_sees_no_padding_and_only_nan_for_the_absent():
    forecasts = np.repeat([[[1.0], [np.inf], [-1e200]]], 2, axis=2)
    run = hr.combine(forecasts, [1], Headcounter(), levels=[0.1, 0.9])
    assert_allclose(run.predictions, [[333.2, 333.2]])


class Meddler(hr.rules.WeightRule):
    """Strikes those who are behind off `present`, and leaves nonsense for the absent."""

    R = hr.rules.PerExpert()

    def weigh(self, present, weights):
        for i in range(len(present)):
            weights[i] = 1e-200 * (i + 1) * (self.R[i] >= 0) if present[i] else np.inf
            present[i] *= self.R[i] >= 0

    def update(self, present, regrets):
        for i in range(len(present)):
            self.R[i] += present[i] * regrets[i]


def test_what_a_rule_writes_to_present_does_not_reach_its_update():
    run = hr.combine([[0, 3]] * 3, [0, 3, 3], Meddler())
    # The second expert loses 5 in the first round, and gains 9 in the second while struck off.
    assert_allclose(run.predictions, [2, 0, 2])


def test_the_weights_of_the_absent_are_ignored_when_the_others_are_faint():
    assert_allclose(hr.combine([[0, 3, np.nan]], [0], Meddler()).predictions, [2])


@pytest.mark.parametrize("experts", [1, 7, 8, 9, 16, 17])
def test_every_expert_of_every_cell_counts_at_any_width(experts):
    forecasts = np.random.default_rng(experts).normal(size=(4, experts, 1)) + np.arange(3)
    run = hr.combine(forecasts, np.zeros(4), "mean", levels=[0.1, 0.5, 0.9])
    assert_allclose(run.predictions, forecasts.mean(axis=1))
    assert_allclose(run.weights, 1 / experts)


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, hedgerow; print(*{'numba', 'polars', 'numpy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_function_from_a_library_serves_as_a_setting():
    forecasts, outcomes = ragged(0)
    potential, hedge = hr.rules.Potential(math.exp), hr.rules.Hedge(eta=1)
    runs = [hr.combine(forecasts, outcomes, rule).predictions for rule in (potential, hedge)]
    assert_allclose(*runs, rtol=1e-9)


@pytest.mark.skipif("+avx2" not in internals.target()[2], reason="it depends on the processor")
def test_the_default_rules_loops_over_lanes_all_run_in_vectors(tmp_path, monkeypatch):
    """One that does not is still right, but may take longer than all the others."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))  # A stored build shows no code.
    root = program_for(hr.rules.Auto(), hr.losses.Square()).layout.root
    code = build.build.__wrapped__(drive, root, SIGNATURE, 0).compiled().inspect_llvm(SIGNATURE)
    [mark] = re.findall(r'^(!\d+) = !{!"llvm.loop.isvectorized"', code, re.M)
    vectorised = re.findall(rf"^(!\d+) = distinct .*{mark}\b", code, re.M)
    loops = (
        each for each in code.split("\n\n") if re.search(r"^(\S+):.*br .*%\1(,|$)", each, re.S)
    )
    over_lanes = [each for each in loops if "llvm.access.group" in each]
    assert len(over_lanes) > 20
    assert [each for each in over_lanes if each.split()[-1] not in vectorised] == []
