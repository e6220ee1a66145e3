"""This package's selectors in DSPy programs, where people would use `KNNFewShot`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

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
        self._trainset, self._keys = (
            _checked(trainset),
            {"input_key": input_key, "target_key": target_key},
        )
        self._options = {"method": method, "k": k, "allow_same_input": True, **options}

    def compile(
        self, student: Any, *, teacher: Any = None, trainset: Iterable[Any] | None = None
    ) -> Any:
        """Make a program that calls a copy of `student`. It is saved like any other.

        Args:
            student: The program to give demonstrations to.
            teacher: A program that is run once on each example, to fill in the outputs that the
                example lacks, such as its reasoning. It counts only where it gives those it has.
            trainset: Examples in place of those given before.
        """
        examples = self._trainset if trainset is None else _checked(trainset)
        inputs = sorted({key for example in examples for key in example.inputs().keys()})  # noqa: SIM118
        records = [example.toDict() for example in examples]
        labelled = sorted({key for record in records for key in record}.difference(inputs))
        if teacher is not None:
            records = [_completed(example, teacher) for example in examples]
        state: dict[str, Any] = {"format": STATE_FORMAT, "examples": records, **self._keys}
        state |= {"inputs": inputs, "outputs": labelled, "options": self._options}
        return _Program(student.deepcopy(), _Examples(state))


def _checked(trainset: Iterable[Any]) -> list[Any]:
    examples = list(trainset)
    try:
        for example in examples:
            example.inputs()
    except (AttributeError, ValueError):
        raise UserError("each example must be a dspy.Example(...).with_inputs(...).") from None
    return examples


def _completed(example: Any, teacher: Any) -> dict[str, Any]:
    """Add the teacher's outputs to an example, unless the teacher gets its labels wrong."""
    said, record = teacher(**example.inputs()).toDict(), example.toDict()
    agrees = all(said[key] == record[key] for key in said.keys() & record.keys())
    return dict(said | record if agrees else record)


class _Examples(Parameter):  # type: ignore[misc]
    """The pool. As a parameter it is part of the state of any program that holds it."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        self.load_state(state)

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return type(self), (self._state,)

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        if json_mode and any(map(callable, self._state["options"].values())):
            raise UserError("JSON cannot hold your function: save with save_program=True.")
        return dict(to_jsonable_python(self._state, fallback=str)) if json_mode else self._state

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
            outputs = [key for key in state.get("outputs", ()) if key in record]
            outputs = outputs or sorted(record.keys() - state["inputs"])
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
    return " ".join(v if isinstance(v, str) else _as_json(v) for v in values)


def _as_json(value: object) -> str:
    """Write a field that is not text, in the same way before and after it has been saved."""
    return json.dumps(to_jsonable_python(value, fallback=str))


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
