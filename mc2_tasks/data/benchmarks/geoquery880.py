"""GeoQuery's TMCD, template and length splits (Shaw et al., 2021; Qiu et al., 2022)."""

import functools
import json
from pathlib import Path

from mc2_tasks.core.examples import Example
from mc2_tasks.core.files import read_json_values
from mc2_tasks.data.benchmarks.benchmark import Parts
from mc2_tasks.data.download import GITHUB, DataFile, has_sha256

_ROWS = "all.jsonl"
_ROWS_URL = (
    f"{GITHUB}allenai/code-semparse/de62f8c0d9bc6d4a987728ddefed627859fc269f/datasets/geo880/"
)
_SPLITS_URL = (
    f"{GITHUB}google-research/language/865fae65f63ef7e6b2989d4ff8b47f61750415a8/"
    "language/compgen/csl/tasks/geoquery/splits/"
)
_SHA256 = {
    "all.jsonl": "70984fa1f97b27c48bc57688ef0f5630dcf71ed1e8580c7b308530e5bcd7cafc",
    "tmcd_1.json": "ca1612c00ab8de1ea62a5b18bd54dff8255bfb35e33c7c65fd681593fc083955",
    "tmcd_2.json": "d334725fce0c014551fe47d8d708f266bd6987279f30c99b1ca336413a863b27",
    "tmcd_3.json": "49793305f646a1cd9993f65e91cdd53292219d4e3285dc6db598093a4049bec6",
    "template_1.json": "754c79278ce1beeeab03f6e627e425fe7f1d8977a1f55edaff67396ae4adb795",
    "template_2.json": "37718b1315afc1aaed9e272f4eae3ff53ee309de29aad02197bed65d9ad999f4",
    "template_3.json": "ff066cefe85c6d8b08771764650c500ca8b467a5011ba551cab666632d52d8f6",
    "length.json": "bfe1ea81769f9f8c424a77e907b6e57b0dfae66482b97a73301f51dc3e07a3b4",
}
_SIZES = {"template_1.json": (438, 332), "template_2.json": (439, 331)}


def _fetch(url: str, name: str) -> Path:
    return DataFile(f"geoquery880/{name}", url + name, has_sha256(_SHA256[name])).fetch()


def _read(file: str, part: str) -> list[Example]:
    """Questions are lower-cased, like the names in their targets and GeoQuery's other splits."""
    rows = [row for _, row in read_json_values(_fetch(_ROWS_URL, _ROWS))]
    indices = json.loads(_fetch(_SPLITS_URL, file).read_bytes())[part]
    return [Example(rows[at]["query"].lower(), rows[at]["funql"]) for at in indices]


SPLITS = {
    f"geoquery_{Path(file).stem.replace('_', '')}": Parts(
        functools.partial(_read, file, "train"),
        functools.partial(_read, file, "test"),
        dev=functools.partial(_read, file, "dev"),
        sizes=_SIZES.get(file, (440, 330)),
        files=(f"geoquery880/{_ROWS}", f"geoquery880/{file}"),
    )
    for file in _SHA256
    if file != _ROWS
}
GROUPS = {
    stem: [f"{stem}{number}" for number in (1, 2, 3)]
    for stem in ("geoquery_tmcd", "geoquery_template")
}
