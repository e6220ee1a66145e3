"""A trained model's folder: `seqzero.json`, and its `tuned`, `untuned` and any `first` model."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from mc2_tasks.core.errors import UserError, require_format
from mc2_tasks.core.files import read_json_values, write_whole
from mc2_tasks.experiments.seqzero.formats import BENCHMARKS, FORMATS, NEWEST_FORMAT
from mc2_tasks.experiments.seqzero.layout import SlotLayout
from mc2_tasks.experiments.seqzero.mixing import Mix

RECORD = "seqzero.json"
TUNED, UNTUNED, FIRST, CHECKPOINTS = "tuned", "untuned", "first", "checkpoints"


@dataclass(frozen=True)
class TrainingSpec:
    """All that decides what is trained."""

    benchmark: str
    model: str
    sequenced: bool
    epochs: int
    batch_size: int
    learning_rate: float
    precision: str
    seed: int
    limit: int | None
    prose_cues: bool = False
    untuned_model: str | None = None  # the model that votes, if it is not `model`
    first_model: str | None = None  # one that is tuned for the first clause alone
    first_epochs: int | None = None

    @property
    def of_the_tuned_model(self) -> "TrainingSpec":
        """The same, less all that the `tuned` model does not depend on."""
        return replace(self, untuned_model=None, first_model=None, first_epochs=None)


@dataclass(frozen=True)
class Record:
    """How a folder's model was trained, and how each gamma did on the development set."""

    recipe: TrainingSpec
    development: dict[str, float]  # exact match under each gamma; empty until training is over
    format: int = NEWEST_FORMAT

    @property
    def layout(self) -> SlotLayout:
        form, recipe = FORMATS[self.format], self.recipe
        if not recipe.prose_cues:
            return form.layout(recipe.benchmark, sequenced=recipe.sequenced)
        if not recipe.sequenced or recipe.benchmark not in form.in_prose:
            raise UserError("--prose-cues is for ecommerce only, and not with --no-seq.")
        return form.in_prose[recipe.benchmark]

    def mix(self, gamma: float) -> Mix:
        """Make the ensemble at `gamma`, by this format's rule."""
        return Mix(gamma, FORMATS[self.format].mixes_logarithm)

    @property
    def gamma(self) -> float:
        """The best gamma on the development set. Ties go to the largest."""
        return max((score, float(gamma)) for gamma, score in self.development.items())[1]


def write_record(folder: Path, record: Record) -> None:
    write_whole(folder / RECORD, json.dumps(asdict(record), indent=2) + "\n")


def read_record(folder: Path) -> Record:
    """Read a model's record. Raises UserError if `mc2 seqzero train` did not write the folder."""
    path = folder / RECORD
    if not path.is_file():
        raise UserError(f"{folder} has no {RECORD}: it is not from `mc2 seqzero train`.")
    values = [value for _, value in read_json_values(path)]
    try:
        (stored,) = values
        if stored["format"] not in FORMATS:
            require_format(stored["format"], NEWEST_FORMAT)
        scores = {str(float(g)): float(score) for g, score in stored["development"].items()}
        recipe = TrainingSpec(**stored["recipe"])
        if recipe.benchmark not in BENCHMARKS:
            raise ValueError(f"no benchmark is called {recipe.benchmark}")
        return Record(recipe, scores, stored["format"])
    except UserError as error:
        raise UserError(f"{path} cannot be read: {error}.") from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is damaged ({error!r}).") from None
