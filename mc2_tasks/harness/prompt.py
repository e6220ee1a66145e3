"""How a document is shown. A function, because lm-eval compiles a template anew for each use."""

from mc2_tasks.core.examples import AnnotatedExample
from mc2_tasks.harness.sampler import Document
from mc2_tasks.prompting.format import question


def doc_to_text(doc: Document) -> str:
    """The document without its target."""
    return question(AnnotatedExample(doc["input"], "", doc.get("context", "")))
