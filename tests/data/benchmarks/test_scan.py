import gzip

import pytest

from mc2_tasks.data.benchmarks import all_splits, scan
from tests.support import reference


def test_every_target_expands_to_the_published_actions(real_data):
    lines = gzip.decompress(reference("scan_all.txt.gz").read_bytes()).decode()
    published = dict(line.removeprefix("IN: ").split(" OUT: ") for line in lines.splitlines())
    assert len(published) == 20_910
    assert {command: scan.expand(target) for command, target in scan.targets().items()} == {
        command: [action.rpartition("_")[2] for action in actions.split()]
        for command, actions in published.items()
    }


def test_table_2():
    assert (
        scan.targets()["turn opposite left thrice and run around right twice"]
        == "(LEFT LEFT) * 3 (RIGHT RUN RIGHT RUN RIGHT RUN RIGHT RUN) * 2"
    )


@pytest.mark.parametrize(
    ("name", "train", "test", "uncovered"),
    [
        ("scan_length", 16_990, 3_920, 0),
        ("scan_add_jump", 13_204, 7_706, 0),
        ("scan_around_right", 15_225, 4_476, 4_476),
        ("scan_right", 15_225, 4_476, 4_476),
    ],
)
def test_generated_splits(name, train, test, uncovered):
    pool, items = all_splits()[name].pool(), all_splits()[name].test_examples()
    assert (len(pool), len(items)) == (train, test)
    assert set(pool.inputs).isdisjoint(item.input for item in items)
    rows = ([len(pool.covering(word)) for word in pool.rule(item.input)] for item in items)
    assert sum(0 in counts for counts in rows) == uncovered


@pytest.mark.parametrize("name", ["scan_mcd1", "scan_mcd2", "scan_mcd3"])
def test_mcd_splits(name, real_data):
    assert (len(all_splits()[name].pool()), len(all_splits()[name].test_examples())) == (
        8_365,
        1_045,
    )
