"""Prints the signature that says what a score means, after sacreBLEU's."""

from typing import Any

from mc2_tasks.core.roles import OF_THE_TEST, SIGNED_ROLES, role_of
from mc2_tasks.core.spec import RunSpec

SIGNATURE_FORMAT = 1


def halves(spec: RunSpec) -> tuple[dict[str, str], dict[str, str]]:
    """Part a run's signed fields into what was tested, and how. Runs pair if the first is equal."""
    order = [*SIGNED_ROLES, *spec.signed]
    fields = sorted(spec.signed.items(), key=lambda field: order.index(field[0]))
    tested = {name: value for name, value in fields if role_of(name) in OF_THE_TEST}
    return tested, {name: value for name, value in fields if name not in tested}


def signature_of(spec: RunSpec) -> dict[str, Any]:
    """Give the two lines that files store, such as `version:1|split:cogs|items:300@a942…`."""
    tested, how = (
        "|".join(f"{name}:{value.replace('|', '%7C')}" for name, value in half.items())
        for half in halves(spec)
    )
    return {"format": SIGNATURE_FORMAT, "tested": tested, "how": how}
