"""Compositional generalisation tasks for lm-evaluation-harness, with MC² demonstrations."""

import sys

from mc2_tasks.core.examples import Example
from mc2_tasks.data.splitting.splits import split_examples
from mc2_tasks.selection.selector import Selector
from mc2_tasks.tasks.grading import is_correct

__all__ = ["Example", "Selector", "is_correct", "split_examples"]

# Stored pickles name the module that `Selector` was in when they were written.
for _name in ("mc2_tasks.pipeline", "mc2_tasks.pipeline.selector"):
    sys.modules[_name] = sys.modules[Selector.__module__]
