import pytest

from mc2_tasks.core.signature import signature_of
from mc2_tasks.core.spec import RunSpec
from mc2_tasks.results.signatures import read_spec


@pytest.mark.parametrize("version", ["1+a|b", "1+a|b:c", "1+|", "1+a:b"])
def test_any_version_reads_back(version):
    signed = {"version": version, "split": "mine", "method": "random"}
    assert read_spec(signature_of(RunSpec(signed=signed))).signed == signed


def test_a_stored_bar_that_was_not_escaped_reads_back():
    stored = {"format": 1, "tested": "version:1+a|b|split:mine", "how": "method:random"}
    assert read_spec(stored).signed == {"version": "1+a|b", "split": "mine", "method": "random"}


def test_stored_fields_become_typed_parts():
    tested = "version:3|split:cogs|scorer:cogs|relabel:both|relabel_seed:7|items:9@a"
    spec = read_spec({"format": 1, "tested": tested, "how": "method:topk|matcher:bm25|k:8"})
    assert (spec.test.split, spec.test.relabel, spec.test.relabel_seed) == ("cogs", "both", 7)
    assert (spec.selection.method, spec.selection.matcher, spec.selection.k) == ("topk", "bm25", 8)
