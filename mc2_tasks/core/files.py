"""Reading users' files and writing ours."""

import contextlib
import gzip
import io
import json
import re
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chardet

from mc2_tasks.core.errors import UserError, excerpt, one_line, warn_once

MAX_FILE_BYTES = 500_000_000  # after unzipping

_VALUE_START = re.compile(r"[^\s\ufeff]")  # files that were joined may each bring their BOM


def read_bytes(path: Path) -> bytes:
    """Read a user's file, unzipped if its name ends in `.gz`."""
    try:
        size = path.stat().st_size
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            raw: bytes = b"" if size > MAX_FILE_BYTES else file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or one_line(error)
        raise UserError(f"{path} cannot be read: {reason}.") from None
    require_size(path, max(size, len(raw)))
    return raw


def require_size(path: Path, size: int) -> None:
    """Refuse content that is past the limit."""
    if size > MAX_FILE_BYTES:
        raise UserError(f"{path} holds more than the limit of {MAX_FILE_BYTES // 10**6} MB.")


def read_text(path: Path, encoding: str | None = None) -> str:
    """Decode a user's file. Unless `encoding` is given, it is UTF-8 or is found from the bytes."""
    raw = read_bytes(path)
    try:
        return _decoded(raw, encoding or "utf-8")
    except LookupError:
        raise UserError(f"encoding={encoding} is not the name of a text encoding.") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        # After sound UTF-8, a bad byte is damage, and no sign of another encoding.
        is_open = not encoding and raw[: error.start].isascii()
        found = is_open and chardet.detect(raw[max(0, error.start - 1000) :])["encoding"]
        if not found:
            raise UserError(
                f"{path}, line {line}: not {encoding or 'UTF-8'}. Save the file as UTF-8, or name "
                "its encoding, as in encoding=cp1252."
            ) from None
    text = read_text(path, found)
    sample = next((row for row in text.split("\n") if not row.isascii()), text[:80])
    warn_once(f"{path} was read as {found}, as in {excerpt(sample)}. If not, give its encoding.")
    return text


def _decoded(raw: bytes, encoding: str) -> str:
    return io.TextIOWrapper(io.BytesIO(raw), encoding).read().removeprefix("\ufeff")


def is_litter(path: Path) -> bool:
    """Recognise the files that macOS and Windows leave in the folders that they show or copy."""
    return path.name.startswith("._") or path.name in (".DS_Store", "Thumbs.db", "desktop.ini")


class JsonError(UserError):
    """Text that is not JSON. `line` is where the value that could not be read starts."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def read_json_values(path: Path, **hooks: Any) -> Iterator[tuple[int, Any]]:
    """Each top-level value of a JSON or JSON Lines file, after the line it starts on."""
    return json_values(read_text(path), path, json.JSONDecoder(**hooks))


def json_values(
    text: str, path: Path, decoder: json.JSONDecoder, first_line: int = 1
) -> Iterator[tuple[int, Any]]:
    """Parse the JSON values in a part of a file's text."""
    line, counted, end = first_line, 0, 0
    while start := _VALUE_START.search(text, end):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            where = f"{path}, line {first_line + error.lineno - 1}"
            raise JsonError(f"{where}: not JSON ({error.msg}).", line) from None
        except (RecursionError, ValueError):
            raise JsonError(f"{path}, line {line}: too deep or too large to read.", line) from None
        yield line, value


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        scratch = Path(folder) / path.name
        yield scratch
        scratch.replace(path)


def write_whole(path: Path, content: str | bytes) -> None:
    """Write all of `content`, or leave `path` as it was."""
    try:
        with replacing(path) as scratch:
            scratch.write_bytes(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}.") from None


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Each line's number and value. For large files that a program wrote, which it streams."""
    with path.open("rb") as file:
        for line, raw in enumerate(file, 1):
            try:
                if not raw.isspace():
                    yield line, json.loads(raw)
            except (RecursionError, ValueError) as error:
                raise UserError(f"{path}, line {line}: not JSON ({error}).") from None
