"""Maps of homes in towns, villages and the countryside, with a planted area of raised risk."""

import numpy as np

HOME_COUNT = 3000
CASE_COUNT = 300
SIDE_LENGTH = 20_000


def sample_homes(rng):
    """Sample the positions of the homes, and the kind of settlement of each."""
    town_centers = rng.uniform(3000, SIDE_LENGTH - 3000, (2, 2))
    village_centers = rng.uniform(1000, SIDE_LENGTH - 1000, (10, 2))
    xy = np.r_[
        town_centers.repeat([1100, 600], axis=0) + rng.normal(0, 800, (1700, 2)),
        village_centers.repeat(50, axis=0) + rng.normal(0, 150, (500, 2)),
        rng.uniform(0, SIDE_LENGTH, (800, 2)),
    ]
    return xy, np.repeat(["town", "village", "countryside"], [1700, 500, 800])


def _select_smallest(values, count):
    return np.argsort(np.argsort(values)) < count


def _measure_distances(xy, center):
    return np.hypot(*(xy - center).T)


def _choose_center(rng, xy, mask):
    """Choose a position near a home of `mask`, so that it is no center that a scan tries."""
    home = rng.choice(xy[mask])
    spacing = np.sort(_measure_distances(xy, home))[4]
    return home + rng.normal(0, spacing / 2, 2)


def plant_disk(settlement):
    def plant(rng, xy, settlements):
        center = _choose_center(rng, xy, settlements == settlement)
        return _select_smallest(_measure_distances(xy, center), rng.integers(40, 100))

    return plant


def plant_strip(rng, xy, settlements):
    """Select the homes beside a winding road, which is 5 to 15 times as long as they are wide."""
    center = _choose_center(rng, xy, settlements != "village")
    headings = rng.uniform(0, np.pi) + np.cumsum(rng.normal(0, 0.06, 100))
    road = np.cumsum(np.c_[np.cos(headings), np.sin(headings)], axis=0) / 100
    road -= road[50]
    half_width = 0.5 / rng.uniform(5, 15)
    home_count = rng.integers(90, 160)
    for length in np.geomspace(500, 2 * SIDE_LENGTH, 60):
        offsets = (xy - center) / length
        is_near = np.hypot(*offsets.T) < 0.6
        distances = np.full(len(xy), np.inf)
        distances[is_near] = np.linalg.norm(offsets[is_near, None] - road, axis=2).min(axis=1)
        if (distances < half_width).sum() >= home_count:
            break
    return _select_smallest(distances, home_count)


def plant_ring(rng, xy, settlements):
    """Select the homes near an oval, which encloses 1.5 to 3 times as many."""
    offsets = xy - _choose_center(rng, xy, settlements != "village")
    angle = rng.uniform(0, np.pi)
    along = offsets @ [np.cos(angle), np.sin(angle)]
    across = offsets @ [-np.sin(angle), np.cos(angle)]
    sizes = np.hypot(along, across * rng.uniform(1, 1.2))
    home_count = rng.integers(90, 160)
    hole_count = int(home_count * rng.uniform(1.5, 3))
    return _select_smallest(sizes, hole_count + home_count) & ~_select_smallest(sizes, hole_count)


# By shape: the function that selects its homes, and the odds ratio of a case in them.
SHAPES = {
    "town": (plant_disk("town"), 5.5),
    "village": (plant_disk("village"), 5.5),
    "countryside": (plant_disk("countryside"), 5.5),
    "strip": (plant_strip, 3.8),
    "ring": (plant_ring, 4.0),
}


def sample_cases(rng, planted_mask, odds_ratio):
    """Mark `CASE_COUNT` homes as cases, with higher odds within `planted_mask`."""
    propensities = rng.logistic(size=len(planted_mask)) + planted_mask * np.log(odds_ratio)
    return _select_smallest(-propensities, CASE_COUNT)


def compute_overlap(found_mask, planted_mask):
    """Compute the Jaccard index of two sets of homes."""
    return (found_mask & planted_mask).sum() / (found_mask | planted_mask).sum()
