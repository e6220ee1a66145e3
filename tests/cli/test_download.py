"""`mc2 download`, against a server that has the real files."""

import pooch

from mc2_tasks.cli import main
from mc2_tasks.data.download import GITHUB
from tests.support import SMALL_ENCODER, SMALL_LM, serving


def test_it_fetches_the_named_splits_and_goes_on_after_a_failure(
    real_data, tmp_path, monkeypatch, capsys
):
    def respond(request):
        name = request.path.rpartition("/")[2]
        is_served = "mcd2" not in name
        request.reply((real_data / "scan" / name).read_bytes(), 200 if is_served else 404)

    monkeypatch.setenv("MC2_DATA_DIR", str(tmp_path))
    fetch = pooch.HTTPDownloader.__call__
    with serving(respond) as address:
        monkeypatch.setattr(
            pooch.HTTPDownloader,
            "__call__",
            lambda self, url, *rest: fetch(self, url.replace(GITHUB, f"{address}/"), *rest),
        )
        assert main(["download", "mc2_scan_random"]) == 2
    printed = capsys.readouterr()
    assert "ready   scan_mcd1\nFAILED  scan_mcd2\nready   scan_mcd3\n" in printed.out
    assert "mcd2.txt" in printed.err
    assert len(list((tmp_path / "scan").glob("*.txt"))) == 4
    assert main(["download", "scan_mcd3"]) == 0  # with the server gone


def test_it_fetches_helper_models(capsys):
    models = ["--ppl_model", SMALL_LM, "--embedding_model", SMALL_ENCODER]
    assert main(["download", "scan_length", "--models", *models]) == 0
    assert f"ready   {SMALL_LM}\nready   {SMALL_ENCODER}\n" in capsys.readouterr().out


def test_an_unknown_split_is_named(capsys):
    assert main(["download", "scan_mcd9"]) == 2
    assert "scan_mcd9 is not a split" in capsys.readouterr().err
