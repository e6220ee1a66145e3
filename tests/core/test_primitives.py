import pytest

from mc2_tasks.core.examples import Example
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.primitives import RULES, find_primitives, scan_primitives


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The girl saw AN owl, a cat.", ["girl", "saw", "owl", "cat"]),
        ("Did M2 's employee , star?", ["Did", "M2", "'s", "employee", "star"]),
        ("is it M2 's?", ["is", "it", "M2", "'s"]),
        ("(3.5) new-york $ < «été»", ["3.5", "new-york", "$", "<", "été"]),
        ("... ?! the", []),
    ],
)
def test_generic_rule(text, expected):
    assert find_primitives(text) == expected


def test_scan_joins_opposite_and_around_to_their_direction():
    text = "turn opposite left thrice and run around right"
    assert scan_primitives(text) == [
        "turn",
        "opposite left",
        "thrice",
        "and",
        "run",
        "around right",
    ]


def test_a_row_covers_only_its_own_primitives():
    pool = Pool([Example("turn around left", "x")], scan_primitives)
    assert list(pool.covering("Around Left")) == [0]
    assert list(pool.covering("left")) == []


def test_pool_drops_repeats_and_orders_by_hash_then_target():
    rows = [("a", "2"), ("c", "1"), (" a\n", "2"), ("b", "1"), ("a", "1")]
    # SHA-256 starts 2e7d for c, 3e23 for b and ca97 for a.
    expected = [("c", "1"), ("b", "1"), ("a", "1"), ("a", "2")]
    assert Pool(Example(*row) for row in rows).examples == tuple(Example(*row) for row in expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("今天上海，天气？", "今 天 上 海 天 气"),  # noqa: RUF001
        ("播放the Beatles的3首歌", "播 放 Beatles 的 3 首 歌"),
        ("コーヒーが好き", "コ ー ヒ ー が 好 き"),
        ("วันนี้", "วั น นี้"),
        ("오늘 날씨 the new-york", "오늘 날씨 new-york"),
    ],
)
def test_auto_splits_only_the_scripts_that_have_no_spaces(text, expected):
    assert RULES["auto"](text) == expected.split()
