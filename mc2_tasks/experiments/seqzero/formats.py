"""What each format of a model's folder fixes. A trained model depends on all of it.

So a released format never changes: a new slot, cue or rule needs a new one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mc2_tasks.experiments.seqzero import ecommerce, geoquery, legacy
from mc2_tasks.experiments.seqzero.layout import SlotLayout
from mc2_tasks.experiments.seqzero.mixing import Mix


@dataclass(frozen=True)
class Format:
    """How models of one format are trained and decoded."""

    sequenced: Mapping[str, SlotLayout]  # by benchmark
    whole: Mapping[str, SlotLayout]  # for the ablation without sequencing
    in_prose: Mapping[str, SlotLayout]  # sequenced, with other cues than the authors'
    mixes_logarithm: bool  # the tuned model's log-probability, in place of its probability
    gammas: Sequence[float]  # those tried on the development set
    label_smoothing: float
    max_grad_norm: float

    def layout(self, benchmark: str, *, sequenced: bool) -> SlotLayout:
        return (self.sequenced if sequenced else self.whole)[benchmark]

    @property
    def mixes(self) -> list[Mix]:
        """The candidates that the development set chooses among."""
        return [Mix(gamma, self.mixes_logarithm) for gamma in self.gammas]


FORMATS = {
    # After the authors' slides.
    1: Format(
        legacy.SEQUENCED,
        legacy.WHOLE,
        {},
        mixes_logarithm=False,
        gammas=[tenths / 10 for tenths in range(11)],
        label_smoothing=0.0,
        max_grad_norm=1.0,
    ),
    # After the authors' code.
    2: Format(
        {"geoquery_sql": geoquery.SEQUENCED, "ecommerce": ecommerce.SEQUENCED},
        {"geoquery_sql": geoquery.WHOLE, "ecommerce": ecommerce.WHOLE},
        {"ecommerce": ecommerce.IN_PROSE},
        mixes_logarithm=True,
        gammas=[0.0, 0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0],
        label_smoothing=0.1,
        max_grad_norm=0.1,
    ),
}
# The same, with the choice of other models, which a release that reads format 2 would not load.
FORMATS[3] = FORMATS[2]
NEWEST_FORMAT = max(FORMATS)
BENCHMARKS = tuple(FORMATS[NEWEST_FORMAT].sequenced)
