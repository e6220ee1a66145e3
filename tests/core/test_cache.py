import os
import sqlite3

import pytest

from mc2_tasks.core import cache
from mc2_tasks.core.cache import Cache
from mc2_tasks.core.errors import warn_once

VALUES = {key: key.encode() * 3000 for key in "abc"}


def look_up(keys):
    return [{key: VALUES[key]} for key in keys]


def fetch(depends_on="model"):
    """Check the values, and say which had to be computed."""
    computed = []

    def compute(keys):
        computed.extend(keys)
        return look_up(keys)

    assert Cache("test", depends_on).fetch(VALUES, compute) == VALUES
    return "".join(computed)


def test_a_value_is_computed_once_for_what_it_depends_on():
    assert [fetch(), fetch(), fetch("other")] == ["abc", "", "abc"]


def test_a_killed_run_resumes():
    def killed(_keys):
        yield {"a": VALUES["a"]}
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Cache("test", "model").fetch(VALUES, killed)
    assert fetch() == "bc"


@pytest.mark.parametrize(
    "damage",
    [
        lambda raw: raw.replace(b"bbbb", b"bbXb", 1),
        lambda raw: raw[: len(raw) // 2],
        lambda raw: b"not a database" * 100,
        lambda raw: raw.replace(b"sealed BLOB", b"sealex BLOB"),
        lambda raw: raw.replace(b"CREATE TABLE", b"\xffREATE TABLE"),
        lambda raw: raw[:47] + b"\x09" + raw[48:],
        lambda raw: raw[:18] + b"\x09" + raw[19:].replace(b"bbbb", b"bbXb", 1),
        lambda raw: raw[:4096] + bytes(len(raw) - 4096),
    ],
    ids=["flipped", "cut", "overwritten", "column", "schema", "format", "read-only", "zeroed"],
)
def test_damage_costs_a_warning_and_one_recomputation(damage, cache_folder, caplog):
    fetch()
    (file,) = cache_folder.glob("*.sqlite")
    file.write_bytes(damage(file.read_bytes()))
    assert "b" in fetch()
    assert "recomputing" in caplog.text
    fetch()
    warn_once.cache_clear()
    caplog.clear()
    assert (fetch(), caplog.text) == ("", "")


def test_a_locked_file_is_waited_for_once_and_left_alone(cache_folder, monkeypatch):
    def watched(path, wait, opened=cache._open):
        waits.append(wait * (path != ":memory:"))
        return opened(path, 0)

    fetch()
    monkeypatch.setattr(cache, "_open", watched)
    waits, other = [], sqlite3.connect(*cache_folder.glob("*.sqlite"))
    other.execute("BEGIN EXCLUSIVE")
    assert [fetch(), fetch()] == ["abc", "abc"]
    assert sum(waits) == cache.LOCK_WAIT_SECONDS
    other.close()
    assert fetch() == ""


def test_a_full_disk_costs_a_warning(monkeypatch, caplog):
    def nearly_full(*arguments, opened=cache._open):
        database = opened(*arguments)
        database.execute("PRAGMA max_page_count = 3")
        return database

    monkeypatch.setattr(cache, "_open", nearly_full)
    assert fetch() == "abc"
    assert "disk is full" in caplog.text


def test_a_folder_that_cannot_be_made_costs_a_warning(cache_folder, caplog):
    cache_folder.write_text("a file is in the way")
    assert fetch() == "abc"
    assert list(Cache("test").fetch_shared(["abc"], look_up)) == [VALUES]
    assert "cannot be used" in caplog.text


def test_an_error_in_the_work_is_not_taken_for_the_caches():
    def broken(_key):
        raise sqlite3.OperationalError("the user's own")

    with pytest.raises(sqlite3.OperationalError):
        list(Cache("test").fetch_shared("a", broken))


def test_shared_work_passes_over_what_another_process_holds():
    shared = Cache("test")
    work = shared.fetch_shared("ab", look_up)
    with shared._lock("a", wait=True):
        assert list(next(work)) == ["b"]
    assert list(next(work)) == ["a"]


def test_a_folder_that_cannot_be_entered_is_a_warning(cache_folder, monkeypatch, caplog):
    def stat(path, *args, real=os.stat, **kwargs):  # root may enter any folder, so it is staged
        if str(path).startswith(str(cache_folder)):
            raise PermissionError(13, "Permission denied")
        return real(path, *args, **kwargs)

    cache_folder.mkdir()
    monkeypatch.setattr(os, "stat", stat)
    assert Cache("kind").fetch(["a"], lambda keys: [{"a": b"1"}]) == {"a": b"1"}
    assert "cannot be used" in caplog.text
