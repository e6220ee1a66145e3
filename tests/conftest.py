import gc
import os
import re
import sys

import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, settings

from mc2_tasks.core.errors import warn_once
from tests.support import DATA, ROOT, needed, write_rows

# litellm would otherwise fetch a price list when it is imported.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    """Every test starts with a cold cache, no data and no warning given."""
    monkeypatch.setenv("MC2_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("MC2_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("MC2_REPLIES_DIR", str(tmp_path / "replies"))
    warn_once.cache_clear()
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def quick_garbage_collection():
    """Libraries and cached pools are millions of objects, which each collection would visit."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def real_data(monkeypatch):
    """The benchmarks, where `mc2 download` puts them."""
    needed(DATA / "cogs", "`mc2 download`")
    monkeypatch.setenv("MC2_DATA_DIR", str(DATA))
    return DATA


@pytest.fixture
def own_data(tmp_path):
    """Options for mc2_custom on a little of SCAN, with no helper model for matching."""
    from tests.support import scan_rows

    rows = scan_rows(128)
    return {
        "train": write_rows(tmp_path / "train.jsonl", rows[:120]),
        "test": write_rows(tmp_path / "test.jsonl", rows[120:]),
        "scorer": "scan",
        "matcher": "bm25",
    }


@pytest.fixture
def halving(monkeypatch):
    """Stands in for GPT-2 where the trees are not the point: it cuts components in the middle."""
    from mc2_tasks.selection.chunkers.perplexity import PerplexityChunker

    def cut_in_the_middle(_self, components):
        return {component: len(component) // 2 for component in components}

    monkeypatch.setattr(PerplexityChunker, "_best_cuts", cut_in_the_middle)


@pytest.fixture
def documented(tmp_path, monkeypatch):
    """A folder with the example files of docs/extending.md, taken from the page."""
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    (tmp_path / "my_tasks").mkdir()
    for name, text in re.findall(r"```\w+\n# (my_tasks/\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys.modules["datasets"].config, "HF_DATASETS_CACHE", tmp_path / "hf")
    monkeypatch.setattr(sys.modules["datasets"].config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return tmp_path / "my_tasks"


@pytest.fixture
def all_data(real_data, tmp_path, monkeypatch):
    """The real data, and in place of CFQ MCD2 and MCD3 a few rows of MCD1, repeated."""
    data = tmp_path / "all"
    (data / "cfq").mkdir(parents=True)
    for name in ("scan", "cogs", "cfq/mcd1", "slog", "geoquery", "geoquery880", "ecommercequery"):
        (data / name).symlink_to(real_data / name)
    for file in (real_data / "cfq/mcd1").iterdir():
        table = pyarrow.parquet.read_table(file)
        few = table.take([row % 30 for row in range(table.num_rows)])
        for split in ("mcd2", "mcd3"):
            (data / "cfq" / split).mkdir(exist_ok=True)
            pyarrow.parquet.write_table(few, data / "cfq" / split / file.name)
    monkeypatch.setenv("MC2_DATA_DIR", str(data))
