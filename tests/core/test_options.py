import pytest

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import options_from_metadata


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("test_size", "20", 20),
        ("test_size", 20, 20),
        ("test_size", "all", "all"),
        ("diversity", True, True),
        ("diversity", "False", False),
        ("input_column", 7, "7"),
        ("device", 0, "0"),
        ("instruction", "", ""),
        ("context_column", None, None),
    ],
)
def test_values_are_coerced_by_field(name, value, expected):
    assert options_from_metadata({f"mc2_{name}": value, "api_key": "x"}) == {name: expected}


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("method", "random", "mc2_method is not an option. The options are: .*mc2_chunker, "),
        ("visit", "up", "use bfs or dfs"),
        ("diversity", "maybe", "use false or true"),
        ("test_size", 0, "a number above 0 or all"),
        ("test_size", 0.5, "a number above 0 or all"),
        ("test_size", True, "a number above 0 or all"),
        ("instruction", 1.5, "as JSON"),
        ("train", "", "use text"),
    ],
)
def test_mistakes_list_what_is_valid(name, value, message):
    with pytest.raises(UserError, match=message):
        options_from_metadata({f"mc2_{name}": value})
