"""The control of a compound split: the same test set, and a training set that shows its compounds.

The development rows take the place of as many training rows. Those go at random, except that no
test item may lose a compound, or gain or lose a rare atom, since that would be a second difference.
"""

from collections import Counter
from collections.abc import Sequence

from mc2_tasks.data.splitting.measures import RARE
from mc2_tasks.data.targets.structure import Structure

_Part = tuple[str, str]  # an atom or a compound


def replaced_rows(
    train: Sequence[Structure], dev: Sequence[Structure], test: Sequence[Structure]
) -> set[int]:
    """Choose the places in `train`, which is in a seeded order, of the rows that make way."""
    tested, before = _parts(test), _parts(train)
    counts = before + _parts(dev)
    least = {part: min(counts[part], 1) for part in tested}
    least |= {part: min(before[part], RARE) for part in tested if part[0] == "atom"}
    rare = {part for part in tested if part[0] == "atom" and before[part] < RARE}

    def keeps_rare(own: Counter[_Part]) -> bool:
        return any(part in rare and counts[part] >= RARE for part in own)

    def is_spare(own: Counter[_Part]) -> bool:
        return all(counts[part] - count >= least.get(part, 0) for part, count in own.items())

    replaced: set[int] = set()
    rare_atoms = {name for _, name in rare}
    for tests in ((keeps_rare, is_spare), (is_spare,), ()):
        for place, row in enumerate(train):
            if len(replaced) == len(dev):
                return replaced
            if place in replaced or (keeps_rare in tests and rare_atoms.isdisjoint(row.atoms)):
                continue
            own = _parts([row])
            if all(passes(own) for passes in tests):
                replaced.add(place)
                counts.subtract(own)
    return replaced


def _parts(rows: Sequence[Structure]) -> Counter[_Part]:
    parts = Counter[_Part]()
    for row, copies in Counter(rows).items():
        for part in (*(("atom", a) for a in row.atoms), *(("compound", c) for c in row.compounds)):
            parts[part] += copies
    return parts
