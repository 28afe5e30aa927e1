"""Divides whole tokens between training and testing. Only labels decide, never values."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from scipy import optimize, sparse

from aai_jax.data.tongue.shapes import FEWEST_TO_TRAIN, Shapes
from aai_jax.errors import InputError


def split_by_token(
    labels: pd.DataFrame, seed: int, test_share: float = 0.5, rule: int = 2
) -> pd.DataFrame:
    """The labels with `split` filled in, evenly over speakers and vowels. A given split is kept."""
    if not 0 < test_share < 1:
        raise InputError(f"data.test_share must lie between 0 and 1, not {test_share}.")
    if (labels["split"] == "").all():
        return labels.assign(split=np.where(_deal(labels, seed, test_share, rule), "test", "train"))
    return labels


def check_split(labels: pd.DataFrame) -> None:
    """For the shapes that remain after measuring, since one that is left out needs no split."""
    if (blank := labels["split"] == "").any():
        raise InputError(
            f"{labels['name'][blank].iloc[0]}: no split, though other shapes have one."
        )
    sides = labels.groupby(["speaker", "vowel", "token"])["split"].transform("first")
    if (astride := sides != labels["split"]).any():
        name, token = labels.loc[astride, ["name", "token"]].iloc[0]
        raise InputError(f"{name}: token '{token}' is in two splits; keep its frames together.")
    train, test = (labels["split"] == "train").sum(), (labels["split"] == "test").sum()
    if train < FEWEST_TO_TRAIN or not test:
        raise InputError(
            f"There are {train} training and {test} test shapes, but a run needs at least "
            f"{FEWEST_TO_TRAIN} and 1, from different tokens."
        )


def hold_out(train: Shapes, share: float, seed: int, rule: int = 2) -> tuple[Shapes, Shapes]:
    """Sets whole tokens aside for validation; none if the rest would be too few to train on."""
    aside = _deal(train.labels, seed, share, rule)
    aside &= np.sum(~aside) >= FEWEST_TO_TRAIN
    return train.where(~aside), train.where(aside)


def _deal(labels: pd.DataFrame, seed: int, share: float, rule: int) -> Bool[np.ndarray, " shapes"]:
    """Which shapes are set aside. A cell is the tokens of one speaker and one vowel."""
    rng = np.random.default_rng(seed)
    token = labels.groupby(["speaker", "token"], sort=False).ngroup().to_numpy()
    tokens = labels.iloc[np.unique(token, return_index=True)[1]]
    cell = tokens.groupby(["speaker", "vowel"], sort=False).ngroup().to_numpy()
    if rule == 1:
        # Takes every nth token of a shuffled list, which is even over speakers but not vowels.
        shuffled_cell = rng.permutation(cell.max() + 1)[cell]
        speaker = pd.factorize(tokens["speaker"])[0]
        order = np.lexsort((rng.random(len(tokens)), shuffled_cell, speaker))
        aside = np.empty(len(tokens), dtype=bool)
        aside[order] = np.diff(np.floor(rng.random() + share * np.arange(len(tokens) + 1))) > 0
        return aside[token]
    _, first, sizes = np.unique(cell, return_index=True, return_counts=True)
    quotas = _quotas(tokens.iloc[first], sizes, share, rng)
    place = pd.Series(rng.random(len(tokens))).groupby(cell).rank(method="first").to_numpy()
    return (place <= quotas[cell])[token]


def _quotas(
    cells: pd.DataFrame, sizes: Int[np.ndarray, " cells"], share: float, rng: np.random.Generator
) -> Int[np.ndarray, " cells"]:
    """How many of each cell's tokens to set aside.

    Each cell, each speaker, each vowel and the whole get their exact share, rounded up or down.
    A two-way table can always be rounded so (Baranyai's lemma); random costs choose one way.
    """
    count = len(sizes)
    speaker, vowel = (pd.factorize(cells[label])[0] for label in ("speaker", "vowel"))
    groupings = np.arange(count), speaker, vowel, np.zeros(count, dtype=int)
    members = sparse.vstack(
        [sparse.coo_array((np.ones(count), (group, np.arange(count)))) for group in groupings]
    )
    exact = np.round(share * (members @ sizes), 9)  # In floats, 0.1 * 30 is just above 3.
    even = optimize.LinearConstraint(members, np.floor(exact), np.ceil(exact))
    # Rounding a cell up costs less, the nearer its share already is to the next whole number.
    costs = rng.random(count) - exact[:count] % 1
    found = optimize.milp(costs, constraints=even, integrality=1, options={"mip_rel_gap": 0})
    return np.round(found.x).astype(int)
