"""Which compounds of a test item's gold are new to a pool."""

import json
from collections.abc import Sequence

from mc2_tasks.core.cache import Cache
from mc2_tasks.core.examples import Example, fingerprint
from mc2_tasks.core.pool import Pool
from mc2_tasks.data.targets.structure import analyse, unseen_compounds

STRUCTURE_VERSION = 2  # raise it when a reading gives other compounds


def unseen_in(pool: Pool, tested: Sequence[Example], reading: str) -> list[list[str]]:
    """List each tested gold's compounds that the pool lacks. Empty if targets have no structure."""

    def compute(keys: list[str]) -> list[dict[str, bytes]]:
        analysis = analyse([*pool.examples, *tested], reading)
        train, test = analysis.structures[: len(pool)], analysis.structures[len(pool) :]
        found = unseen_compounds(train, test) if analysis.has_structure else []
        return [{keys[0]: json.dumps(found).encode()}]

    cache = Cache("unseen", STRUCTURE_VERSION, pool.identity, reading)
    (stored,) = cache.fetch([fingerprint(tested)], compute).values()
    return list(json.loads(stored))
