"""This package's selectors in DSPy programs, where people would use `KNNFewShot`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mc2_tasks.core.errors import UserError, require_format
from mc2_tasks.core.examples import AnnotatedExample, context_of
from mc2_tasks.selection.legacy import with_old_defaults
from mc2_tasks.selection.selector import Selector

try:
    import dspy
    from dspy.predict.parameter import Parameter
    from dspy.teleprompt import Teleprompter
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "mc2_tasks.dspy needs the dspy extra. In your clone of mc2-tasks, run: "
        'pip install ".[dspy]"'
    ) from error

__all__ = ["FewShot"]

STATE_FORMAT = 2


class FewShot(Teleprompter):  # type: ignore[misc]
    """Gives a program the k labelled examples that suit each call's input.

    Args:
        k: The number of demonstrations.
        trainset: `dspy.Example`s whose inputs are marked by `with_inputs`. It may be left out if
            the program is to `load` a saved one.
        method: As for `Selector`, whose other keywords it takes too.
        input_key: The input that selection reads. By default it reads them all.
        target_key: The field of an example's output. By default all but its inputs count.
    """

    def __init__(
        self,
        k: int = 8,
        trainset: Iterable[Any] = (),
        method: str = "forecast",
        *,
        input_key: str | None = None,
        target_key: str | None = None,
        **options: Any,
    ) -> None:
        examples = list(trainset)
        try:
            inputs = sorted({key for example in examples for key in example.inputs().keys()})  # noqa: SIM118
        except (AttributeError, ValueError):
            raise UserError("each example must be a dspy.Example(...).with_inputs(...).") from None
        self._state = {
            "format": STATE_FORMAT,
            "examples": [example.toDict() for example in examples],
            "inputs": inputs,
            "input_key": input_key,
            "target_key": target_key,
            "options": {"method": method, "k": k, "allow_same_input": True, **options},
        }

    def compile(self, student: Any) -> Any:
        """Make a program that calls a copy of `student`. It is saved like any other."""
        return _Program(student.deepcopy(), _Examples(self._state))


class _Examples(Parameter):  # type: ignore[misc]
    """The pool. As a parameter it is part of the state of any program that holds it."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        self.load_state(state)

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return type(self), (self._state,)

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        if json_mode and any(map(callable, self._state["options"].values())):
            raise UserError("JSON cannot hold your function: save with save_program=True.")
        return self._state

    def load_state(self, state: Mapping[str, Any]) -> None:
        require_format(state["format"], STATE_FORMAT)
        if state["format"] < 2:
            state = {
                **state,
                "format": STATE_FORMAT,
                "options": with_old_defaults(state["options"]),
            }
        self._state, pool = dict(state), []
        for number, record in enumerate(state["examples"]):
            outputs = sorted(record.keys() - state["inputs"])
            target = _text(record, [state["target_key"]] if state["target_key"] else outputs)
            pool.append(AnnotatedExample(self._input_of(record), target, context=str(number)))
        self._selector = Selector(pool, **state["options"])

    def reset(self) -> None:
        """DSPy's optimisers call this on every parameter. The pool is no learnt state."""

    def select(self, inputs: Mapping[str, Any]) -> list[Any]:
        records = self._state["examples"]
        if not records:
            raise UserError("FewShot has no examples: give a trainset, or load a saved program.")
        chosen = self._selector.select(self._input_of(inputs)).examples
        demos = (dspy.Example(records[int(context_of(example))]) for example in chosen)
        return [demo.with_inputs(*self._state["inputs"]) for demo in demos]

    def _input_of(self, fields: Mapping[str, Any]) -> str:
        key = self._state["input_key"]
        return _text(fields, [key] if key else [k for k in self._state["inputs"] if k in fields])


def _text(fields: Mapping[str, Any], keys: Sequence[str]) -> str:
    if not keys or any(key not in fields for key in keys):
        wanted = ", ".join(keys) or "an input and an output"
        raise UserError(f"FewShot needs {wanted}, but got only: {', '.join(fields)}.")
    values = (fields[key] for key in keys)
    return " ".join(v if isinstance(v, str) else json.dumps(v, default=str) for v in values)


class _Program(dspy.Module):  # type: ignore[misc]
    """Each call gets its own copy of the student, so that threads do not share demonstrations."""

    def __init__(self, student: Any, examples: _Examples) -> None:
        super().__init__()
        self.student, self.examples = student, examples

    def forward(self, **inputs: Any) -> Any:
        return self._taught(inputs)(**inputs)

    async def aforward(self, **inputs: Any) -> Any:
        return await self._taught(inputs).acall(**inputs)

    def _taught(self, inputs: Mapping[str, Any]) -> Any:
        student, demos = self.student.deepcopy(), self.examples.select(inputs)
        for copy, original in zip(student.predictors(), self.student.predictors(), strict=True):
            copy.demos, copy.lm = demos, original.lm
        return student
