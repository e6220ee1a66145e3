"""How far a test set is from a training set (Keysers et al., 2020)."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from mc2_tasks.core.examples import Example
from mc2_tasks.data.targets.structure import Structure, unseen_compounds

# The exponent of the training set's frequencies. At 0.1, what matters is whether it has a compound.
ATOM_ALPHA, COMPOUND_ALPHA = 0.5, 0.1
COMMONEST = 5
RARE = 5  # an atom that the training set has fewer times is rare
_TOKEN = re.compile(r"\w+|\S")

Analysed = Sequence[tuple[Example, Structure]]


@dataclass(frozen=True)
class Measures:
    """Of a test set against its training set. Divergences run from 0 to 1."""

    atom_divergence: float
    compound_divergence: float
    with_unseen_atom: float  # a share of the test items, like the next
    with_unseen_compound: float
    commonest_unseen: dict[str, int]  # compounds, each with the number of test items that have it
    train_length: float  # the mean number of tokens in a target
    test_length: float
    with_rare_atom: float  # a share of the test items. An unseen atom is rare too


def measure(train: Analysed, test: Analysed) -> Measures:
    """Neither may be empty."""
    known, new = ([structure for _, structure in part] for part in (train, test))
    atoms = [_count(example.atoms for example in part) for part in (known, new)]
    compounds = [_count(example.compounds for example in part) for part in (known, new)]
    unseen = unseen_compounds(known, new)
    commonest = sorted(_count(unseen).items(), key=lambda pair: (-pair[1], pair[0]))
    return Measures(
        divergence(atoms[0], atoms[1], ATOM_ALPHA),
        divergence(compounds[0], compounds[1], COMPOUND_ALPHA),
        fmean(not atoms[0].keys() >= set(compound.atoms) for compound in new),
        fmean(map(bool, unseen)),
        dict(commonest[:COMMONEST]),
        fmean(length_of(example.target) for example, _ in train),
        fmean(length_of(example.target) for example, _ in test),
        fmean(any(atoms[0][atom] < RARE for atom in row.atoms) for row in new),
    )


def divergence(train: Counter[str], test: Counter[str], alpha: float) -> float:
    """1 less the Chernoff coefficient of the two distributions; 0 if the test set has nothing."""
    if not (train and test):
        return float(bool(test))
    shared = math.fsum(train[name] ** alpha * count ** (1 - alpha) for name, count in test.items())
    norm = math.pow(train.total(), alpha) * math.pow(test.total(), 1 - alpha)
    return round(abs(1 - shared / norm), 6)


def length_of(target: str) -> int:
    """Count a text's words and punctuation marks."""
    return len(_TOKEN.findall(target))


def _count(parts: Iterable[Iterable[str]]) -> Counter[str]:
    return Counter(itertools.chain.from_iterable(parts))
