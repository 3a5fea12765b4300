"""The split of a move, on cases worked by hand and on random ones."""

import numpy as np
import pytest

from hedgerow.analysis.moves import split

NAN = np.nan
THIRDS = [1 / 3] * 3


def one(before, now, corrections=(0, 0)):
    forecasts, weights = np.array([before, now], float).swapaxes(0, 1)
    combined = np.nansum(forecasts * weights, axis=1) + corrections
    return split(np.zeros(forecasts.shape[1], int), forecasts, weights, combined[:, None])


@pytest.mark.parametrize(
    ("before", "now", "own_change", "reweighting", "came_or_went"),
    [
        (([10, 20], [0.25, 0.75]), ([14, 20], [0.25, 0.75]), [1, 0], [0, 0], [0, 0]),
        (([10, 20], [0.75, 0.25]), ([10, 20], [0.25, 0.75]), [0, 0], [2.5, 2.5], [0, 0]),
        (([10, 20], [1, 0]), ([10, 20], [0, 1]), [0, 0], [5, 5], [0, 0]),
        (([10, 20], [0.75, 0.25]), ([18, 28], [0.25, 0.75]), [4, 4], [2.5, 2.5], [0, 0]),
        (([10, 20, 60], THIRDS), ([10, 20, NAN], [0.5, 0.5, 0]), [0] * 3, [0] * 3, [0, 0, -15]),
        (([10, 20, 60], THIRDS), ([10, 20, 1e88], [0.5, 0.5, 0]), [0] * 3, [0] * 3, [0, 0, -15]),
        (([10, 20, 15], THIRDS), ([12, 22, NAN], [0.5, 0.5, 0]), [1, 1, 0], [0] * 3, [0] * 3),
        (([10, 20, 60], [0, 0, 1]), ([10, 20, NAN], [0, 1, 0]), [0] * 3, [0] * 3, [0, 0, -40]),
        (([10, NAN], [1, 0]), ([NAN, 20], [0, 1]), [0, 0], [0, 0], [5, 5]),
    ],
    ids=[
        "one changes its mind",
        "trust shifts",
        "the leader changes",
        "all rise as trust shifts",
        "an outlier leaves",
        "it is fenced instead",
        "one who agreed leaves",
        "the only one trusted leaves",
        "no one stays",
    ],
)
def test_each_cause_is_named(before, now, own_change, reweighting, came_or_went):
    found = one(before, now, corrections=(1, 4))
    expected = [own_change, reweighting, came_or_went]
    np.testing.assert_allclose(found[:3], expected, atol=1e-12)
    np.testing.assert_allclose([found.total_weight, found.correction], [[0], [3]], atol=1e-12)


@pytest.fixture(params=["shares", "any"])
def ragged(request):
    """400 pairs of 5 experts, with absences, zeros and fenced forecasts."""
    random, shape = np.random.default_rng(0), (2, 400, 5)
    forecasts, weights = random.normal(50, 10, shape), random.exponential(size=shape)
    weights[random.random(shape) < 0.2] = 0
    forecasts[(weights == 0) & (np.arange(5) == 0)] = 1e88
    forecasts[:, :, 3:][random.random((2, 400, 2)) < 0.4] = NAN
    weights[np.isnan(forecasts)] = 0
    weights[:, :, 1] += weights.sum(axis=2) == 0
    if request.param == "shares":
        weights /= weights.sum(axis=2, keepdims=True)
    else:
        weights *= random.choice([-1, 1], shape)
    corrections = random.normal(size=shape[:2])

    def parts(constant=0.0, order=1):
        combined = np.nansum((forecasts + constant) * weights, axis=2) + corrections
        flat = (each.reshape(2, -1)[::order] for each in (forecasts + constant, weights))
        return split(np.arange(400).repeat(5), *flat, combined[::order]), combined

    return parts, np.diff(weights.sum(axis=2), axis=0)[0], corrections


def test_the_parts_add_up_to_the_move(ragged):
    parts, _, corrections = ragged
    found, (before, now) = parts()
    experts = sum(found[:3]).reshape(400, 5).sum(axis=1)
    np.testing.assert_allclose(experts + found.total_weight + found.correction, now - before)
    np.testing.assert_allclose(found.correction, corrections[1] - corrections[0])


def test_a_constant_added_to_every_forecast_counts_only_through_the_weights_total(ragged):
    parts, change_in_total, _ = ragged
    (plain, _), (raised, _) = parts(), parts(constant=1000)
    np.testing.assert_allclose(raised[:3], plain[:3], atol=1e-9)
    gain = raised.total_weight - plain.total_weight
    np.testing.assert_allclose(gain, 1000 * change_in_total, atol=1e-9)


def test_going_back_changes_only_the_signs(ragged):
    (forwards, _), (backwards, _) = ragged[0](), ragged[0](order=-1)
    np.testing.assert_allclose(forwards[:3], np.negative(backwards[:3]), atol=1e-12)
