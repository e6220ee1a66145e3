"""Only for signatures that earlier releases wrote."""

from mc2_tasks.core.signature import Signature

SAME_PROMPTS = ("1", "2")  # task versions that differ from later ones in scoring alone


def brought_up_to_date(signature: Signature, version: str) -> Signature:
    """With today's task version, if the prompts of its own version are still today's."""
    if signature.tested["version"] not in SAME_PROMPTS:
        return signature
    return Signature({**signature.tested, "version": version}, signature.how)
