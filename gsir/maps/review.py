"""Picks the shapes worth a look: the odd ones, and those that seem to lie in the wrong folder."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gsir.maps.layout import Layout

ODDNESS_NEIGHBOURS = 5  # more than one, so that a few odd copies do not hide each other


class Suspect(NamedTuple):
    """A shape whose neighbours lie in another folder."""

    row: int
    likely_folder: str
    votes: int  # neighbours in that folder
    voters: int  # neighbours that were asked


def oddness(layout: Layout) -> np.ndarray:
    """Return each shape's mean cosine distance to its nearest neighbours."""
    return np.asarray(1 - layout.similarities[:, :ODDNESS_NEIGHBOURS].mean(1))


def suspects(layout: Layout, folders: Sequence[str]) -> list[Suspect]:
    """List the shapes whose own folder is outvoted by more than two to one, the surest first."""
    sizes, ranked = Counter(folders), []
    for row, folder in enumerate(folders):
        # With more voters than it has other members, a small folder would always lose.
        voters = layout.neighbours[row, : sizes[folder] - 1]
        votes = Counter(folders[voter] for voter in voters)
        for rival, count in votes.most_common(1):
            if count > 2 * votes[folder]:
                sureness = count - votes[folder], layout.similarities[row, : len(voters)].mean()
                ranked.append((sureness, Suspect(row, rival, count, len(voters))))
    return [suspect for _, suspect in sorted(ranked, reverse=True)]
