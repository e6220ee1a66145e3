"""The benchmarks. A new one is a module here, and an entry in `BENCHMARKS`."""

from collections.abc import Callable, Sequence

from mc2_tasks.core.errors import UserError
from mc2_tasks.data.benchmarks import cfq, chains, cogs, ecommerce, fresh, geoquery, scan, slog
from mc2_tasks.data.benchmarks.benchmark import Benchmark, Split
from mc2_tasks.scoring.choice import GENERAL
from mc2_tasks.scoring.own import is_own
from mc2_tasks.scoring.syntax import Syntax

BENCHMARKS = [
    scan.SCAN,
    cogs.COGS,
    cfq.CFQ,
    slog.SLOG,
    geoquery.FUNQL,
    geoquery.SQL,
    ecommerce.ECOMMERCE,
]
FAMILIES = {fresh.NAME: fresh.SPLITS, chains.NAME: chains.SPLITS}  # whose items are drawn
TIERS = fresh.SPLITS | chains.SPLITS
PAPER_SPLITS = (*scan.SCAN.groups["scan"], "cogs", *cfq.CFQ.groups["cfq"])  # MC²'s seven


def all_splits() -> dict[str, Split]:
    """Every benchmark's splits, by name."""
    return {
        name: Split(name, benchmark, parts)
        for benchmark in BENCHMARKS
        for name, parts in benchmark.splits.items()
    }


def all_groups() -> dict[str, Sequence[str]]:
    """Give the splits that each benchmark's groups average."""
    return {name: splits for benchmark in BENCHMARKS for name, splits in benchmark.groups.items()}


def titles_where(has_feature: Callable[[Benchmark], object]) -> str:
    """Name the benchmarks that have a feature, as a message lists them."""
    return ", ".join(benchmark.title for benchmark in BENCHMARKS if has_feature(benchmark))


def all_syntaxes() -> dict[str, Syntax]:
    """By the name of their scorer: those for users' own data, and each benchmark's."""
    return GENERAL | {
        benchmark.name: benchmark.syntax for benchmark in (*BENCHMARKS, fresh.FRESH, chains.CHAINS)
    }


def find_syntax(scorer: str) -> Syntax:
    """Look up a scorer's syntax by name. Raises UserError for a name that is not a scorer's."""
    syntaxes = all_syntaxes()
    scorer = scorer.partition("+")[0] if is_own(scorer) else scorer  # as in `sql+close@3fa2b1c0`
    if scorer not in syntaxes:
        raise UserError(
            f"{scorer!r} is not a scorer. Use one of: {', '.join(syntaxes)}, or file.py:function."
        )
    return syntaxes[scorer]
