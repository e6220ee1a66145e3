"""A `--help` that fits a screen, and a `--help-all` that has every flag."""

import argparse
import copy
from collections.abc import Collection
from typing import Any

from mc2_tasks.cli.output import WIDTH

_FLAG_COLUMN = 32


class CommandParser(argparse.ArgumentParser):
    """A command's parser, whose help has the required flags, the `common` ones and an `example`."""

    def __init__(self, example: str = "", common: Collection[str] = (), **parsing: Any) -> None:
        super().__init__(**parsing)
        self.example, self.common = example, common
        if common:
            self.add_argument("--help-all", action=_HelpAll, nargs=0, help=argparse.SUPPRESS)

    def format_usage(self) -> str:
        formatter = self._formatter()
        needed = [action for action in self._actions if _is_needed(action)]
        formatter.add_usage(None, needed, [])
        has_flags = any(a.dest not in ("help", "version") for a in self._actions if a not in needed)
        return formatter.format_help().rstrip() + " [FLAGS]" * has_flags + "\n"

    def format_help(self) -> str:
        return self.format_flags(every=not self.common)

    def format_flags(self, every: bool) -> str:
        """Write the help, with every flag in its group or with the common ones alone."""
        formatter = self._formatter()
        for paragraph in (self.description or "").split("\n\n"):
            formatter.add_text(paragraph.replace("%", "%%"))
        groups = [(group.title, group._group_actions) for group in self._action_groups]
        if not every:
            shown = (
                a for a in self._actions if _is_needed(a) or {*a.option_strings} & {*self.common}
            )
            groups = [("arguments", list(shown))]
        for title, actions in groups:
            formatter.start_section(title)
            formatter.add_arguments(_spelt_once(a) for a in actions if a.dest != "help")
            formatter.end_section()
        example = f"\nexample:\n  {self.example}\n" if self.example else ""
        more = "" if every else "\n--help-all lists every flag.\n"
        return f"{self.format_usage()}\n{formatter.format_help()}{example}{more}"

    def _formatter(self) -> argparse.HelpFormatter:
        return argparse.HelpFormatter(self.prog, max_help_position=_FLAG_COLUMN, width=WIDTH)


class _HelpAll(argparse.Action):
    def __call__(self, parser: Any, *_: Any, **__: Any) -> None:
        print(parser.format_flags(every=True), end="")
        parser.exit()


def _is_needed(action: argparse.Action) -> bool:
    return action.required or not action.option_strings


def _spelt_once(action: argparse.Action) -> argparse.Action:
    """Copy an argument without its other spellings, which would each repeat its value."""
    if isinstance(action, argparse.BooleanOptionalAction):
        return action
    brief = copy.copy(action)
    brief.option_strings = action.option_strings[:1]
    return brief
