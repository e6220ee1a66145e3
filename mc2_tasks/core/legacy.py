"""Only for signatures that earlier releases wrote."""

from mc2_tasks.core.signature import TASK_VERSION, Signature

SAME_PROMPTS = ("1",)  # earlier task versions that differ from today's in scoring alone


def brought_up_to_date(signature: Signature) -> Signature:
    """With today's task version, if the prompts of its own version are still today's."""
    if signature.tested["version"] not in SAME_PROMPTS:
        return signature
    return Signature({**signature.tested, "version": str(TASK_VERSION)}, signature.how)
