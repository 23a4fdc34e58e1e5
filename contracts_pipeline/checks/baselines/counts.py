"""The count to expect after a series of counts, and how far from it a good one may lie.

The usual count is the recent level times the share of its day of the week, with growth carried forward. Each is a
median, so a few bad days move none of them. The band is as wide as the same forecast's past errors call for.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from math import asinh, ceil, exp, floor, log, log1p, sinh, sqrt
from statistics import fmean, median

_DEVIATIONS = 4  # how far the band reaches to each side
_SETTLED = 28  # the level is the median of this many counts
_LATEST = 4  # it has moved as far as all but one of this many agree
# Within these ratios, or this many rows, a count never fails. A busy day is likelier to be good than a thin one.
_FEWER, _MORE, _FEW_ROWS = 0.85, 1.25, 2
_MEDIAN_ERROR = 0.6745  # of a normal distribution, in deviations
_OUTLIER = 2.5  # a past error of more deviations is a bad day's, and says nothing of good ones
_MOVE = 2.5  # a level that differs by fewer deviations has not moved
_LONG = 7  # a silence of this many counts is no weekend
_NOT_BY_CHANCE = 12  # where this many rows are usual, none at all is an outage

Known = Mapping[int, float]
"""Counts by their place in the series."""


@dataclass(frozen=True)
class Expected:
    usual: float
    low: int
    high: int


def usable(past: Sequence[int]) -> list[int]:
    """Returns the places to learn from: all but the long silences."""
    filled = [place for place, count in enumerate(past) if count]
    if not filled:
        return []
    first, end = filled[0], filled[-1] + 1
    rate = fmean(past[first:end]) if len(filled) > 1 else past[first] / len(past)
    runs = (list(run) for _, run in groupby(range(len(past)), lambda place: past[place] > 0))
    kept = (run for run in runs if past[run[0]] or len(run) < _LONG or len(run) * rate <= _NOT_BY_CHANCE)
    return [place for run in kept for place in run]


def expect(past: Sequence[int], season: int, places: Sequence[int] | None = None, per_day: float = 1) -> Expected:
    """Returns what the next count should be. `season` is 7 for daily counts, and 1 where no weekday matters.

    It learns from the counts at `places`, by default the `usable` ones, which must span three seasons or more.
    `per_day` is how many such series are judged each day. The band widens with it, so that false alarms stay as rare.
    """
    now, counts = len(past), {place: past[place] for place in places or usable(past)}
    outages = _outages(counts, season)
    known = {place: count for place, count in counts.items() if place not in outages}
    growth = _growth(known, season)
    grown = {place: count * growth ** (now - place) for place, count in known.items()}
    shares = _shares(grown, season)
    share = {day: _middle(own.values()) for day, own in shares.items()}
    levels = {place: count / share[place % season] for place, count in grown.items() if share[place % season]}

    def forecasts(place: int) -> tuple[float, float]:
        """Returns the count at the settled level, and at the level to which the latest counts agree it has moved."""
        earlier = [value for other, value in levels.items() if other < place]
        if len(earlier) < _LATEST:
            earlier = [value for other, value in levels.items() if other != place] or [0.0]
        settled, latest = median(earlier[-_SETTLED:]), sorted(earlier[-_LATEST:])
        moved = (len(latest) == _LATEST and median([settled, *latest[1:-1]])) or settled
        own = _middle(value for other, value in shares[place % season].items() if other != place)
        return settled * own / growth ** (now - place), moved * own / growth ** (now - place)

    # An outage counts as one error, however long it lasts.
    tried = [place for place in counts if place not in outages or place - 1 not in outages]
    noise = _Noise.of([(counts[place], _nearer(counts[place], *forecasts(place))) for place in tried])
    reach = sqrt(_DEVIATIONS**2 + 2 * log(max(per_day, 1))) * (1 + 4 / len(tried))  # few errors may be small by luck
    # Until a new level has settled, both it and the old one are good.
    settled, moved = forecasts(now)
    if abs(noise.distance(moved, settled)) < _MOVE * noise.scale:
        moved = settled
    low, high = noise.band(min(settled, moved), reach)[0], noise.band(max(settled, moved), reach)[1]
    gap = [forecasts(place)[1] for place in takewhile(lambda place: not past[place], reversed(range(now)))]
    if moved and (sum(map(noise.surprise_at_none, [*gap, moved])) > _NOT_BY_CHANCE or now - 1 not in counts):
        low = max(low, 1)  # a few rows may fail to come by chance, but not day after day
    if sum(gap) > _NOT_BY_CHANCE:
        high += ceil(sum(gap) * _MORE)  # the rows that an outage held back may come all at once
    return Expected(moved, low, high)


def _nearer(count: float, settled: float, moved: float) -> float:
    """Returns the forecast to hold a past count to, so that the end of a dip is no error."""
    is_far = min(settled, moved) < _FEWER * max(settled, moved)
    return settled if is_far and abs(count - settled) < abs(count - moved) else moved


def _middle(values: Iterable[float]) -> float:
    return median(list(values) or [0.0])


def _outages(counts: Known, season: int) -> set[int]:
    """Returns the places of the silences in which many rows would mostly have come."""
    by_day = (sorted(count for place, count in counts.items() if place % season == day) for day in range(season))
    mostly = [own[len(own) * 2 // 3] if own else 0 for own in by_day]
    silences = (list(run) for is_filled, run in groupby(counts, lambda place: counts[place] > 0) if not is_filled)
    long = (run for run in silences if sum(mostly[place % season] for place in run) > _NOT_BY_CHANCE)
    return {place for run in long for place in run if mostly[place % season]}


def _growth(known: Known, season: int) -> float:
    """Returns the factor by which counts grow with each step, if three quarters of the latest changes agree."""
    pairs = ((count, known.get(place - season)) for place, count in known.items())
    changes = sorted([log(count / before) for count, before in pairs if count and before][-28:])
    if len(changes) < 4:
        return 1.0
    quarter = len(changes) // 4
    agreed = changes[quarter] * changes[-1 - quarter] > 0
    return exp(median(changes) / season) if agreed else 1.0


def _shares(known: Known, season: int) -> dict[int, dict[int, float]]:
    """Returns each count as a multiple of the level around it, by its day of the week."""
    if season == 1:
        return {0: dict.fromkeys(known, 1.0)}
    first, last = min(known), max(known)

    def around(values: Known, place: int) -> list[float]:
        start = max(min(place - season // 2, last + 1 - season), first)
        return [values[other] for other in range(start, start + season) if other in values]

    def by_day(levels: Known) -> dict[int, dict[int, float]]:
        return {day: {p: known[p] / v for p, v in levels.items() if v and p % season == day} for day in range(season)}

    # A week's mean needs no shares, but one bad day bends it. So it gives only the shares for a week's median.
    rough = {day: _middle(own.values()) for day, own in by_day({p: fmean(around(known, p)) for p in known}).items()}
    levels = {place: count / rough[place % season] for place, count in known.items() if rough[place % season]}
    return by_day({place: _middle(around(levels, place)) for place in known})


@dataclass(frozen=True)
class _Noise:
    """How counts scatter: as chance has it for small ones, and by a share of their size for large ones."""

    relative: float
    scale: float = 1.0  # below 1 for counts that are steadier than chance, such as one row for each shop

    @classmethod
    def of(cls, tried: Sequence[tuple[float, float]]) -> "_Noise":
        """Returns the least noise that accounts for most of the differences between counts and their forecasts."""
        tried = [pair for pair in tried if pair[1]] or tried

        def spread(relative: float) -> float:
            errors = sorted(abs(cls(relative).distance(*pair)) for pair in tried)
            rough = median(errors) / _MEDIAN_ERROR
            return sqrt(fmean(error**2 for error in errors if error <= _OUTLIER * rough)) if rough else 0

        low, high = 1e-6, 10.0
        if (scale := spread(low)) < 1:
            return cls(low, min(1, 2 * scale) if all(usual for _, usual in tried) else 1)
        for _ in range(12):
            middle = sqrt(low * high)
            low, high = (middle, high) if spread(middle) > 1 else (low, middle)
        return cls(high)

    def distance(self, count: float, usual: float) -> float:
        return self._even(count) - self._even(usual)

    def surprise_at_none(self, usual: float) -> float:
        """Returns minus the logarithm of the chance that no row comes."""
        return log1p(self.relative**2 * usual) / self.relative**2

    def band(self, usual: float, deviations: float) -> tuple[int, int]:
        reach = deviations * (self.scale if usual else 1)
        low, high = (self._count(self._even(usual) + side * reach) for side in (-1, 1))
        fewest = max(ceil(min(low, usual * _FEWER, usual - _FEW_ROWS)), int(low > 0))
        return fewest, floor(max(high, usual * _MORE, usual + _FEW_ROWS))

    def _even(self, count: float) -> float:
        """Anscombe's transform, after which a negative binomial count has a deviation of 1 whatever its mean."""
        return 2 * asinh(self.relative * sqrt(count + 3 / 8)) / self.relative

    def _count(self, even: float) -> float:
        return (sinh(min(max(even, 0) * self.relative / 2, 40)) / self.relative) ** 2 - 3 / 8
