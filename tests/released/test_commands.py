"""What each command prints and writes."""

import hashlib
import shlex

import pytest

from mc2_tasks.cli import main
from tests.released.pins import V1, assert_pinned
from tests.support import read_jsonl, write_jsonl

COMMANDS = {
    "select": "select mc2_scan_length mc2_scan_length_cover --matcher bm25 --limit 3 -o out",
    "explain": "explain mc2_scan_length 'jump twice and walk around left' --matcher bm25",
    "explain_cover": "explain mc2_scan_add_jump_cover 'jump left twice' --num_fewshot 2",
    "score": "score mc2_scan_length replies.jsonl --limit 3",
    "report": f"report {V1}/results --markdown out/report.md --csv out/report.csv",
    "augment": "augment mc2_scan_right --max-rows 50 -o out/rows.jsonl",
    "seqzero": f"seqzero eval {V1}/seqzero --limit 2 -o results",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_output(name, halving, tmp_path, monkeypatch, capsys, request):
    if name == "seqzero":
        request.getfixturevalue("real_data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mc2_tasks.report.render.paper.version", lambda _: "any")
    items = read_jsonl(V1 / "selections/mc2_scan_length.jsonl")
    replies = [items[0]["target"], "JUMP", None]
    records = ({"id": item["id"], "reply": r} for item, r in zip(items, replies, strict=True))
    write_jsonl(tmp_path / "replies.jsonl", records)

    assert main(shlex.split(COMMANDS[name])) == 0

    written = "".join(
        f"{path.name} {hashlib.sha256(path.read_bytes()).hexdigest()[:16]}\n"
        for path in sorted(tmp_path.glob("out/[!.]*"))
    )
    assert_pinned(f"mc2_{name}", capsys.readouterr().out + written)
