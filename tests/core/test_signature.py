import pytest

from mc2_tasks.core.signature import Signature


@pytest.mark.parametrize("version", ["1+a|b", "1+a|b:c", "1+|", "1+a:b"])
def test_any_version_reads_back(version):
    signature = Signature({"version": version, "split": "mine"}, {"method": "random"})
    assert Signature.from_json(signature.to_json()) == signature


def test_a_stored_bar_that_was_not_escaped_reads_back():
    stored = {"format": 1, "tested": "version:1+a|b|split:mine", "how": "method:random"}
    assert Signature.from_json(stored).tested == {"version": "1+a|b", "split": "mine"}
