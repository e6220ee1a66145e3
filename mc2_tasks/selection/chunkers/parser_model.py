"""Finds a benepar model that was downloaded by hand."""

import functools
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.files import replacing
from mc2_tasks.core.folders import cache_dir
from mc2_tasks.core.hashing import file_digest
from mc2_tasks.core.spec import SelectionSpec
from mc2_tasks.selection.models.model import HelperModel

Span = tuple[int, int]  # words from the first up to but not including the second
WEIGHTS = "benepar_model.bin"


class ParserModel(HelperModel):
    """benepar's models are not on the Hub, and their names stand for fixed files."""

    @classmethod
    def of(cls, option: str, spec: SelectionSpec) -> HelperModel:
        """Locate a parser. One fetched by hand may be its zip, or the folder it was unpacked in."""
        model = super().of(option, spec)
        path = Path(model.source)
        folder = _unpacked(path) if path.is_file() else path
        inner = list(folder.glob(f"*/{WEIGHTS}")) if not (folder / WEIGHTS).exists() else []
        return replace(model, source=str(inner[0].parent if len(inner) == 1 else folder))

    @functools.cached_property
    def identity(self) -> str:
        return super().identity if Path(self.source).is_dir() else self.source


def _unpacked(archive: Path) -> Path:
    folder = cache_dir() / "parsers" / file_digest(archive)[:24]
    if not folder.exists():
        try:
            with zipfile.ZipFile(archive) as release, replacing(folder) as scratch:
                release.extractall(scratch)
        except (zipfile.BadZipFile, zlib.error) as error:
            raise UserError(
                f"mc2_parser_model={archive} is not a whole zip file: {error}"
            ) from None
    return folder
