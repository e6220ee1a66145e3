"""What lm-eval calls."""

from mc2_tasks.harness.task.selecting import SelectingTask

__all__ = ["SelectingTask"]
