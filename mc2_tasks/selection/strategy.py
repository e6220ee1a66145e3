"""A method with the chunker, matcher and options that it is to use."""

from collections.abc import Mapping
from dataclasses import dataclass

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.options import Options
from mc2_tasks.core.pool import Pool
from mc2_tasks.selection.chunkers import CHUNKERS, Chunker
from mc2_tasks.selection.matchers import MATCHERS, Matcher
from mc2_tasks.selection.matchers.tokens import TokenMatcher, layer_of
from mc2_tasks.selection.methods import GIVEN, METHODS, Method
from mc2_tasks.selection.methods.plugins import (
    CheckedChunker,
    CheckedMatcher,
    OwnChunker,
    OwnMatcher,
    OwnMethod,
    code_digest,
    name_of,
    own_method,
)
from mc2_tasks.selection.models.model import HelperModel


@dataclass(frozen=True)
class Strategy:
    """How demonstrations are to be chosen, from whatever pool. Making one loads nothing."""

    method: Method
    options: Options
    own_chunker: OwnChunker | None = None
    own_matcher: OwnMatcher | None = None

    @property
    def is_built_in(self) -> bool:
        """Whether no code of the user's takes part."""
        own_parts = (self.own_chunker, self.own_matcher)
        return self.method in METHODS.values() and all(part is None for part in own_parts)

    def chunker(self) -> Chunker:
        """The user's chunker, or else the one that the options name."""
        if self.own_chunker is not None:
            return CheckedChunker(self.own_chunker)
        return CHUNKERS[self.options.chunker](self.options)

    def matcher(self, pool: Pool) -> Matcher:
        """The user's matcher, or else the one that the options name."""
        if self.own_matcher is not None:
            return CheckedMatcher(self.own_matcher, pool)
        return MATCHERS[self.options.matcher](pool, self.options)

    def token_matcher(self, pool: Pool) -> TokenMatcher:
        """The matcher of token vectors, for Set-BSR."""
        return TokenMatcher(pool, self.options)

    def budget(self, shots: int) -> Budget:
        """`shots` for each primitive, or `k` if the method takes it. Zero-shot stays zero-shot."""
        asked, k = Budget(shots), self.options.k
        return Budget(fixed=k) if k and shots and self.method.takes_k else asked

    def describe(self) -> dict[str, str]:
        """The method and its options as a signature gives them. Users' code has a digest."""
        fields = {name: str(getattr(self.options, name)).lower() for name in self.method.options}
        for name, own in (("chunker", self.own_chunker), ("matcher", self.own_matcher)):
            if name in fields and own is not None:
                fields[name] = f"{name_of(own)}@{code_digest(own)}"
        if "token_layer" in fields:
            fields["token_layer"] = str(layer_of(self.options))
        return {"method": self.method.name, **dict(self.method.identity), **fields}

    def helper_models(self) -> list[HelperModel]:
        """The models that selection will need."""
        models = {"chunker": self.chunker().model, "matcher": self.matcher(Pool([])).model}
        models["token_model"] = self.token_matcher(Pool([])).model
        return [model for part, model in models.items() if model and part in self.method.options]

    def options_read(self) -> set[str]:
        """The options that make a difference to this strategy."""
        models = [model.option for model in self.helper_models()]
        running = ("device", "precision", "prebuilt") if models else ()
        return {*self.method.options, *models, *running, *(["k"] if self.method.takes_k else [])}

    def check(self) -> None:
        """Refuse options that do not go together."""
        self.describe()
        has_binary_trees = self.own_chunker is None and self.options.chunker == "ppl"
        if "degree" in self.method.options and self.options.degree == "root" and has_binary_trees:
            raise UserError(
                "degree=root changes nothing on the binary trees of chunker=ppl: "
                "use chunker=benepar."
            )


def find_method(method: str | OwnMethod, parameters: Mapping[str, object] | None = None) -> Method:
    """A built-in method by its name, or the user's function as a method."""
    if callable(method):
        return own_method(method, parameters or {})
    if parameters:
        raise UserError(f"{method} takes no parameters: those are for a method of your own.")
    if method == GIVEN.name:
        return GIVEN
    if method not in METHODS:
        raise UserError(f"{method!r} is not a method. Use {', '.join(METHODS)} or a function.")
    return METHODS[method]
