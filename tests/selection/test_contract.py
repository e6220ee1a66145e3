import pytest

from mc2_tasks.selection.methods import METHODS
from tests.selection.contract import CHECKS


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_its_contract(method, check):
    check(method)
