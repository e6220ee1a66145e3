import hashlib
import threading

import pyarrow
import pyarrow.parquet
import pytest

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.folders import data_dir
from mc2_tasks.data import download
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.data.download import DataFile, has_sha256
from tests.support import serving

BODY = b"IN: jump OUT: I_JUMP\n" * 100


def data_file(address):
    return DataFile("scan/a.txt", f"{address}/a.txt", has_sha256(hashlib.sha256(BODY).hexdigest()))


def refusal(file):
    with pytest.raises(UserError) as error:
        file.fetch()
    for fact in (file.name, file.url, str(data_dir() / file.name)):
        assert fact in str(error.value)
    return str(error.value)


def test_downloads_once_with_a_progress_bar(capsys):
    with serving(lambda request: request.reply(BODY)) as address:
        assert data_file(address).fetch().read_bytes() == BODY
    assert "100%" in capsys.readouterr().err
    assert data_file(address).fetch() == data_dir() / "scan/a.txt"


@pytest.mark.parametrize(
    "respond",
    [
        lambda request: request.reply(b"", status=404),
        lambda request: request.reply(b"<html>Sign in to the network</html>"),
        lambda request: request.reply(BODY[:50], length=len(BODY)),
        lambda request: threading.Event().wait(1),
    ],
    ids=["not found", "another file", "cut off", "silent"],
)
def test_a_broken_download_leaves_nothing(respond, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.3)
    with serving(respond) as address:
        assert "could not be downloaded" in refusal(data_file(address))
    assert list((data_dir() / "scan").iterdir()) == []


def test_an_unreachable_source_is_named():
    with serving(None) as address:
        pass
    assert "could not be downloaded" in refusal(data_file(address))


def test_a_damaged_file_is_named_and_left_alone():
    path = data_dir() / "scan/a.txt"
    path.parent.mkdir(parents=True)
    path.write_bytes(BODY[1:])
    with serving(lambda request: request.reply(BODY)) as address:
        assert "is damaged: its SHA-256 is" in refusal(data_file(address))
    assert path.read_bytes() == BODY[1:]


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"question": ["q"], "query": ["q"]}, "1 rows .* not 11968"),
        ({"text": ["q"] * 11_968}, r"rows of \['text'\]"),
        (None, "Parquet"),
    ],
)
def test_cfq_is_checked_by_columns_and_rows(columns, reason):
    path = data_dir() / "cfq/mcd2/test-00000-of-00001.parquet"
    path.parent.mkdir(parents=True)
    path.write_text("not a table")
    if columns:
        pyarrow.parquet.write_table(pyarrow.table(columns), path)
    with pytest.raises(UserError, match=f"is damaged: .*{reason}"):
        all_splits()["cfq_mcd2"].test_examples()


def test_cfq_comes_through_the_hubs_client_from_a_mirror(real_data, tmp_path, monkeypatch):
    commit, asked = "6627f9390245fe11ef09f349b82f6c89f577aabf", set()
    body = (real_data / "cfq/mcd1/test-00000-of-00001.parquet").read_bytes()

    def respond(request):
        asked.add((request.path, request.headers["Authorization"]))
        request.send_response(200 if "mcd2" in request.path else 404)
        for header in {"X-Repo-Commit": commit, "ETag": '"a"', "Content-Length": len(body)}.items():
            request.send_header(*header)
        request.end_headers()
        request.wfile.write(body * (request.command == "GET"))

    monkeypatch.setenv("MC2_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("HF_TOKEN", "made-up")
    with serving(respond) as address:
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        assert len(all_splits()["cfq_mcd2"].test_examples()) == 11_968
        path = f"/datasets/google-research-datasets/cfq/resolve/{commit}/mcd2/"
        path += "test-00000-of-00001.parquet"
        assert asked == {(path, "Bearer made-up")}
        with pytest.raises(UserError, match="could not be downloaded"):
            all_splits()["cfq_mcd3"].test_examples()
