"""What complaints cost, which are rising and where they gather, with false discoveries held down.

Each function takes `members`: a row for each complaint, with a 1 for each review that makes it.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .facts import NO_GROUP, Grouping
from .tallies import count_by

FALSE_DISCOVERY_RATE = 0.01
# A complaint is tested from this many reviews, and a group or a recent period from that many.
FEWEST_REVIEWS, FEWEST_INSIDE = 5, 3
# In a large file, differences that nobody would act on are significant too.
SMALLEST_RISE, SMALLEST_EXCESS = 1.2, 1.5


class Cost(NamedTuple):
    """Stars lost by each of the rated `reviews` that make a complaint, with a 95% interval."""

    stars: float
    low: float
    high: float
    reviews: int
    significant: bool

    @property
    def total(self) -> float:
        return self.stars * self.reviews


class Share(NamedTuple):
    """`reviews` complain, `out_of` so many."""

    reviews: int
    out_of: int

    def __str__(self) -> str:
        return f"{self.reviews:,} of {self.out_of:,} ({self.reviews / max(self.out_of, 1):.1%})"


class Rise(NamedTuple):
    """A complaint's share from the period `since` on, and before it."""

    since: str
    recent: Share
    before: Share


class Excess(NamedTuple):
    """A complaint's share in one group, and in the others. `row` is its row of `members`."""

    row: int
    column: str
    group: str
    inside: Share
    elsewhere: Share


def find_costs(members: sparse.csr_array, stars: np.ndarray) -> list[Cost | None]:
    """Least squares of the rating on all the complaints at once.

    A cost is None where there are too few ratings, or the complaint never comes without another.
    """
    from scipy import stats

    rated = np.flatnonzero(np.isfinite(stars))
    y = stars[rated]
    x = sparse.vstack([sparse.csr_array(np.ones((1, len(y)))), members[:, rated]], format="csr")
    gram = (x @ x.T).toarray()
    inverse = np.linalg.pinv(gram, rcond=1e-10, hermitian=True)
    leverage = np.einsum("ij,ji->i", inverse, gram)
    freedom = len(y) - round(leverage.sum())
    if freedom < FEWEST_REVIEWS or np.ptp(y) == 0:
        return [None] * members.shape[0]
    effects = inverse @ (x @ y)
    squares = (y - x.T @ effects) ** 2
    counts = np.diag(gram)
    # The robust variance is too small for a few reviews that happen to agree, and the classical
    # one for a complaint whose reviews vary more than others. Each covers the other's fault.
    spread = (x.multiply(squares) @ x.T).toarray()
    robust = np.einsum("ij,ji->i", inverse @ spread, inverse) * len(y) / freedom
    error = np.sqrt(np.maximum(robust, np.diag(inverse) * squares.sum() / freedom) + 1e-12)
    student = stats.t(np.clip(counts - 1, 1, freedom))
    margin = student.ppf(0.975) * error
    known = (leverage > 1 - 1e-6) & (counts >= FEWEST_REVIEWS)
    known[0] = False
    sure = _discoveries(np.where(known, student.cdf(effects / error), 1), known.sum())
    return [
        Cost(float(-e), float(-e - m), float(-e + m), int(n), bool(s)) if k else None
        for e, m, n, s, k in zip(effects, margin, counts, sure, known, strict=True)
    ][1:]


def find_rises(members: sparse.csr_array, timeline: Grouping) -> list[Rise | None]:
    """Set the last 1, 2, 3, 4, 6, 9... periods against all before, and keep the clearest."""
    periods = len(timeline.names)
    lengths = sorted({round(1.45**n) for n in range(40)} & set(range(1, periods)))
    rises: list[Rise | None] = [None] * members.shape[0]
    if not lengths or not rises:
        return rises
    by_period = count_by(members, timeline)

    def latest(lengths: list[int]) -> tuple[np.ndarray, np.ndarray]:
        is_recent = (np.arange(periods)[:, None] >= periods - np.array(lengths)).astype(int)
        return by_period @ is_recent, timeline.sizes @ is_recent

    recent, reviews = latest(lengths)
    total, dated = by_period.sum(axis=1)[:, None], timeline.sizes.sum()
    limit = FALSE_DISCOVERY_RATE / len(lengths)
    chances = _chance_of_excess(recent, reviews, total, dated, SMALLEST_RISE, limit)
    # A complaint that rose and has fallen back, in the later half of those periods, is not rising.
    late, late_reviews = latest([(length + 1) // 2 for length in lengths])
    early = np.where(chances < 1, recent - late, 0)
    chances[_chance_of_excess(early, reviews - late_reviews, recent, reviews, 1.5, 0.05) < 0.05] = 1
    best = chances.argmin(axis=1)
    corrected = np.minimum(1, chances.min(axis=1) * len(lengths))
    for row in np.flatnonzero(_discoveries(corrected, len(rises))):
        now = Share(int(recent[row, best[row]]), int(reviews[best[row]]))
        before = Share(int(total[row, 0]) - now.reviews, int(dated) - now.out_of)
        rises[row] = Rise(timeline.names[-lengths[best[row]]], now, before)
    return rises


def find_excesses(members: sparse.csr_array, groupings: list[Grouping]) -> list[Excess]:
    """The groups with more than their share of a complaint. Reviews in no group play no part."""
    candidates: list[Excess] = []
    chances: list[float] = []
    tests = 0
    for grouping in groupings:
        named = np.flatnonzero([name != NO_GROUP for name in grouping.names])
        counts, sizes = count_by(members, grouping)[:, named], grouping.sizes[named]
        totals, cells, grouped = counts.sum(axis=1), counts.tocoo(), int(sizes.sum())
        tests += members.shape[0] * int((sizes >= FEWEST_INSIDE).sum())
        chance = _chance_of_excess(
            cells.data,
            sizes[cells.col],
            totals[cells.row],
            grouped,
            SMALLEST_EXCESS,
            FALSE_DISCOVERY_RATE,
        )
        for cell in np.flatnonzero(chance <= FALSE_DISCOVERY_RATE):
            row, group = int(cells.row[cell]), cells.col[cell]
            inside = Share(int(cells.data[cell]), int(sizes[group]))
            rest = Share(int(totals[row]) - inside.reviews, grouped - inside.out_of)
            name = grouping.names[named[group]]
            candidates.append(Excess(row, grouping.column, name, inside, rest))
            chances.append(chance[cell])
    return [candidates[i] for i in np.flatnonzero(_discoveries(np.array(chances), tests))]


def _chance_of_excess(
    inside: np.ndarray,
    size: np.ndarray,
    total: np.ndarray,
    reviews: np.ndarray | int,
    ratio: float,
    limit: float,
) -> np.ndarray:
    """Fisher's one-sided p for `inside` of `size` reviews, when there are `total` in all `reviews`.

    It is 1, and not worked out, where it is plainly above `limit`, or the share is not `ratio`
    times that of the other reviews.
    """
    from scipy import stats

    inside, size, total, reviews = np.broadcast_arrays(1.0 * inside, 1.0 * size, total, reviews)
    is_high = inside * (reviews - size) >= ratio * (total - inside) * size
    worth = is_high & (inside >= FEWEST_INSIDE) & (size < reviews)
    likelihood = stats.hypergeom.logpmf(inside[worth], reviews[worth], total[worth], size[worth])
    worth[worth] = likelihood <= np.log(limit)
    chance = np.ones(inside.shape)
    chance[worth] = stats.hypergeom.sf(inside[worth] - 1, reviews[worth], total[worth], size[worth])
    return chance.clip(0, 1)


def _discoveries(chances: np.ndarray, tests: int) -> np.ndarray:
    """Benjamini and Hochberg's procedure, where the tests that are not listed have a p of 1."""
    from scipy import stats

    if not len(chances) or not tests:
        return np.zeros(len(chances), bool)
    adjusted = np.atleast_1d(stats.false_discovery_control(chances)) * tests / len(chances)
    return (adjusted <= FALSE_DISCOVERY_RATE) & (chances < 1)
