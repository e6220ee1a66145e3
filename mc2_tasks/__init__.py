"""Compositional generalisation tasks for lm-evaluation-harness, with MC² demonstrations."""

import sys

from mc2_tasks.core.examples import Example
from mc2_tasks.data.splitting.splits import split_examples
from mc2_tasks.pipeline.grading import is_correct
from mc2_tasks.selection.selector import Selector

__all__ = ["Example", "Selector", "is_correct", "split_examples"]

# Stored pickles name the module that `Selector` was in when they were written.
sys.modules["mc2_tasks.pipeline.selector"] = sys.modules[Selector.__module__]
