"""Pinned data files: downloaded once, and checked every time they are used."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mc2_tasks.core.errors import UserError, one_line
from mc2_tasks.core.files import replacing
from mc2_tasks.core.folders import data_dir
from mc2_tasks.core.hashing import file_digest

GITHUB = "https://raw.githubusercontent.com/"
HUB_DATASETS = "https://huggingface.co/datasets/"
TIMEOUT_SECONDS = 8


@dataclass(frozen=True)
class DataFile:
    """A file of a benchmark, and where it comes from."""

    name: str  # its path under MC2_DATA_DIR
    url: str
    check: Callable[[Path], None]  # raises ValueError, with the reason, for any other file

    def fetch(self) -> Path:
        """Give a file's path, after downloading the file if it is not there yet."""
        path = data_dir() / self.name
        present = path.exists()
        try:
            if present:
                self.check(path)
            else:
                self._download(path)
        except (OSError, ValueError) as error:
            trouble = "is damaged" if present else "could not be downloaded"
            raise UserError(
                f"{self.name} {trouble}: {one_line(error)}\n"
                f"Get it from {self.url}\n"
                f"and save it as {path} (MC2_DATA_DIR chooses the folder)."
            ) from None
        return path

    def _download(self, path: Path) -> None:
        from pooch import HTTPDownloader

        with replacing(path) as scratch:
            HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)(self.url, scratch, None)
            self.check(scratch)


@dataclass(frozen=True)
class HubFile(DataFile):
    """A file of a data set on the Hugging Face Hub, whose client knows mirrors and tokens."""

    def _download(self, path: Path) -> None:
        from huggingface_hub import hf_hub_download

        repository, _, rest = self.url.removeprefix(HUB_DATASETS).partition("/resolve/")
        commit, _, name = rest.partition("/")
        with replacing(path) as scratch:
            folder = scratch.with_name("hub")
            try:
                fetched = hf_hub_download(
                    repository, name, repo_type="dataset", revision=commit, local_dir=folder
                )
            except Exception as error:  # its HTTP library's errors share no class with its own
                raise OSError(error) from None
            Path(fetched).replace(scratch)
            self.check(scratch)


def has_sha256(expected: str) -> Callable[[Path], None]:
    """Make a `check` for a file whose bytes are fixed."""

    def check(path: Path) -> None:
        found = file_digest(path)
        if found != expected:
            raise ValueError(f"its SHA-256 is {found}, not {expected}")

    return check
