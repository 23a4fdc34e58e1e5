"""The band that a series of daily counts leads one to expect."""

import random

import pytest

from contracts_pipeline.checks.baselines.counts import expect, usable

WEEK = (1, 1.05, 1.1, 1.05, 0.95, 0.3, 0.2)


def series(level, days=80, noise=0.03):
    draw = random.Random(1)
    return [round(level(day) * WEEK[day % 7] * draw.gauss(1, noise)) for day in range(days)]


def alarms(counts, first=50):
    bands = {day: expect(counts[max(day - 56, 0) : day], 7) for day in range(first, len(counts))}
    return [day for day, band in bands.items() if not band.low <= counts[day] <= band.high]


@pytest.mark.parametrize(
    "level", [lambda d: 5000, lambda d: 500 * 1.04**d, lambda d: 200 + 30 * d, lambda d: 9e4 * 0.98**d]
)
def test_steady_change_does_not_alarm_and_hides_no_thin_day(level):
    counts = series(level)
    counts[70] //= 2
    assert alarms(counts, first=21) == [70]


@pytest.mark.parametrize("factor", [0, 0.3, 100])
def test_one_bad_day_does_not_bend_it(factor):
    counts = series(lambda day: 5000)
    counts[56], counts[63] = round(counts[56] * factor), round(counts[63] * 0.7)
    assert alarms(counts) == [56, 63]


@pytest.mark.parametrize("factor", [0.4, 3])
def test_a_level_that_has_moved_alarms_for_three_days(factor):
    assert alarms(series(lambda day: 5000 * (factor if day >= 56 else 1), days=120)) == [56, 57, 58]


@pytest.mark.parametrize("catches_up", [False, True])
def test_an_outage_alarms_throughout_and_the_day_after_does_not(catches_up):
    counts = series(lambda day: 5000)
    counts[65] += sum(counts[55:65]) * catches_up
    counts[55:65] = [0] * 10
    assert alarms(counts) == list(range(55, 65))


def test_a_few_rows_may_be_missing_by_chance_but_not_for_long():
    draw = random.Random(1)
    counts = [sum(draw.random() < 0.03 for _ in range(100)) for _ in range(120)]
    assert 0 in counts and not alarms(counts)
    assert set(alarms(counts + [0] * 20, first=126)) == set(range(126, 140))


@pytest.mark.parametrize(("count", "low", "high"), [(1, 1, 3), (5, 3, 7), (1000, 850, 1250)])
def test_a_constant_count_gets_the_narrowest_band(count, low, high):
    band = expect([count] * 28, 7)
    assert (band.usual, band.low, band.high) == (count, low, high)


@pytest.mark.parametrize("seed", range(30))
def test_any_series_gets_a_band_around_its_usual_count(seed):
    draw = random.Random(seed)
    for _ in range(5):
        sizes = draw.sample([0, 0, 0, 1, 2, 50, 10**4, 10**12], draw.randint(1, 4))
        counts, season = draw.choices(sizes, k=draw.randint(21, 56)), draw.choice([1, 7])
        band = expect(counts, season, range(len(counts)))
        assert 0 <= band.low <= max(band.usual, 1) <= band.high
        assert set(usable(counts)) <= set(range(len(counts)))


def test_long_silences_may_leave_a_weekday_without_a_count():
    counts = ([100] * 6 + [0] * 8) * 4
    assert len(usable(counts)) == 24
    assert expect(counts, 7).usual == 100
