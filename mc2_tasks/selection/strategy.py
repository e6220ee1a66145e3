"""A method with the chunker, matcher and options that it is to use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mc2_tasks.core.budget import Budget
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.hub import DEFAULT_MODELS
from mc2_tasks.core.pool import Pool
from mc2_tasks.core.spec import SelectionSpec
from mc2_tasks.selection.chunkers import CHUNKERS, Chunker
from mc2_tasks.selection.matchers import MATCHERS, Matcher
from mc2_tasks.selection.matchers.tokens import TokenMatcher, layer_of
from mc2_tasks.selection.methods import METHODS, Method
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
class Plugins:
    """A user's own code, in place of the method, chunker or matcher that a spec names."""

    method: Method | None = None
    chunker: OwnChunker | None = None
    matcher: OwnMatcher | None = None

    @classmethod
    def of(
        cls,
        method: str | OwnMethod,
        parameters: Mapping[str, object] | None = None,
        chunker: object = None,
        matcher: object = None,
    ) -> tuple[str, "Plugins"]:
        """Take those of the three that are functions. Also returns the method's name."""
        tools: list[Any] = [tool if callable(tool) else None for tool in (chunker, matcher)]
        if callable(method):
            own = own_method(method, parameters or {})
            return own.name, cls(own, *tools)
        if parameters:
            raise UserError(f"{method} takes no parameters: those are for a method of your own.")
        return method, cls(None, *tools)


@dataclass(frozen=True)
class Strategy:
    """How demonstrations are to be chosen, from whatever pool. Making one loads nothing."""

    spec: SelectionSpec
    plugins: Plugins = field(default_factory=Plugins)

    @property
    def method(self) -> Method:
        method = self.plugins.method or METHODS.get(self.spec.method)
        if method is None:
            names = ", ".join(METHODS)
            raise UserError(f"{self.spec.method!r} is not a method. Use {names} or a function.")
        return method

    @property
    def budget(self) -> Budget:
        """The shots for each primitive, or `k` if the method takes it. Zero-shot stays so."""
        k = self.spec.k
        asked = Budget(0 if k == 0 else self.spec.shots)
        return Budget(fixed=k) if k and self.spec.shots and self.method.takes_k else asked

    def chunker(self) -> Chunker:
        """Make the user's chunker, or else the one that the spec names."""
        if self.plugins.chunker is not None:
            return CheckedChunker(self.plugins.chunker)
        return CHUNKERS[self.spec.chunker](self.spec)

    def matcher(self, pool: Pool) -> Matcher:
        """Make the user's matcher, or else the one that the spec names."""
        if self.plugins.matcher is not None:
            return CheckedMatcher(self.plugins.matcher, pool)
        return MATCHERS[self.spec.matcher](pool, self.spec)

    def token_matcher(self, pool: Pool) -> TokenMatcher:
        """Make the matcher of token vectors, for Set-BSR."""
        return TokenMatcher(pool, self.spec)

    def describe(self) -> dict[str, str]:
        """Give the method and its options as a signature does. Users' code gets a digest."""
        fields = {name: str(getattr(self.spec, name)).lower() for name in self.method.options}
        for name, own in (("chunker", self.plugins.chunker), ("matcher", self.plugins.matcher)):
            if name in fields and own is not None:
                fields[name] = f"{name_of(own)}@{code_digest(own)}"
        if "token_layer" in fields:
            fields["token_model"] = self.spec.token_model or DEFAULT_MODELS["token_model"]
            fields["token_layer"] = str(layer_of(self.spec))
        return {"method": self.method.name, **dict(self.method.identity), **fields}

    def helper_models(self) -> list[HelperModel]:
        """List the models that selection will need."""
        models = {"chunker": self.chunker().model, "matcher": self.matcher(Pool([])).model}
        models["token_model"] = self.token_matcher(Pool([])).model
        return [model for part, model in models.items() if model and part in self.method.options]

    def options_read(self) -> set[str]:
        """Name the options that make a difference to this strategy."""
        models = [model.option for model in self.helper_models()]
        running = ("device", "precision", "prebuilt") if models else ()
        return {*self.method.options, *models, *running, *(["k"] if self.method.takes_k else [])}

    def check(self) -> None:
        """Refuse options that do not go together."""
        self.describe()
        has_binary_trees = self.plugins.chunker is None and self.spec.chunker == "ppl"
        if "degree" in self.method.options and self.spec.degree == "root" and has_binary_trees:
            raise UserError(
                "degree=root changes nothing on the binary trees of chunker=ppl: "
                "use chunker=benepar."
            )
