"""Real training, of a BART that is tiny and starts at random."""

import json
import shutil
from dataclasses import replace
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer, BartConfig, BartForConditionalGeneration, Trainer

from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example
from mc2_tasks.experiments.seqzero import training
from mc2_tasks.experiments.seqzero.fine_tuning import encode
from mc2_tasks.experiments.seqzero.folder import Record, TrainingSpec, read_record, write_record
from mc2_tasks.experiments.seqzero.formats import FORMATS
from mc2_tasks.experiments.seqzero.layout import Slot
from mc2_tasks.experiments.seqzero.mixing import Mix, build_trie, rescale
from mc2_tasks.experiments.seqzero.parser import SlotFiller
from mc2_tasks.experiments.seqzero.writer import Writer
from tests.lm import evaluate
from tests.support import forbid

pytestmark = pytest.mark.slow

SEARCH = "select * from asins where matchingalgorithm"
ROWS = [
    Example("hat under 5", f"{SEARCH}(hat) and price < 5"),
    Example("red bag over 9", f"{SEARCH}(red bag) and size > 9"),
    Example("best lamp", f"{SEARCH}(lamp) order by review-rank"),
    Example("xl", f"{SEARCH}() and size = xl"),
]
QUESTIONS, GOLDS = [row.input for row in ROWS], [row.target for row in ROWS]
LAYOUT = FORMATS[2].sequenced["ecommerce"]
CONDITIONS = FORMATS[1].sequenced["ecommerce"].allowed


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    base = tmp_path_factory.mktemp("base")
    texts = [*QUESTIONS, *GOLDS, *CONDITIONS] * 2
    tokenizer = AutoTokenizer.from_pretrained("facebook/bart-base")
    tokenizer = tokenizer.train_new_from_iterator(texts, 400)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
    sizes = {f"{side}_{k}": v for k, v in sizes.items() for side in ("encoder", "decoder")}
    torch.manual_seed(0)
    config = BartConfig(vocab_size=len(tokenizer), d_model=48, dropout=0.0, **sizes)
    BartForConditionalGeneration(config).save_pretrained(base)
    tokenizer.save_pretrained(base)
    return TrainingSpec("ecommerce", str(base), True, 80, 4, 5e-3, "float32", 0, None)


def train(recipe, folder, reused=None, rows=ROWS):
    with mock.patch.object(training, "train_and_dev", return_value=(rows, rows)):
        return training.train(recipe, folder, reused)


@pytest.fixture(scope="module")
def trained(recipe, tmp_path_factory):
    train(recipe, folder := tmp_path_factory.mktemp("trained"))
    return folder


@pytest.fixture
def parser(trained):
    return SlotFiller(LAYOUT, Writer(trained / "tuned"), Writer(trained / "untuned"))


logits = st.lists(st.floats(-200, 200), min_size=8, max_size=8).map(torch.tensor)


@given(logits, logits, st.sets(st.integers(0, 7), min_size=1).map(sorted), st.floats(0, 1))
def test_distributions_sum_to_one(tuned, untuned, permitted, gamma):
    rescaled = rescale(untuned, permitted)
    assert float(rescaled[permitted].sum()) == pytest.approx(1) == float(rescaled.sum())
    mixed = Mix(gamma, logarithm=False).scores(tuned, untuned, permitted)
    assert float(mixed.sum()) == pytest.approx(1, abs=1e-5)
    assert torch.equal(
        Mix(1, logarithm=True).scores(tuned, untuned, permitted), tuned.log_softmax(-1)
    )


def test_the_mix_by_hand():
    tuned, untuned = torch.tensor([[0.5, 0.4, 0.1], [0.8, 0.05, 0.15]]).log()
    plain, logged = (Mix(0.6, one).scores(tuned, untuned, [1, 2]) for one in (False, True))
    assert plain.tolist() == pytest.approx([0.3, 0.34, 0.36])
    assert logged.tolist() == pytest.approx([-0.4159, -0.4498, -1.0816], abs=1e-4)
    assert build_trie([(1, 2), (1, 3), (4,)]) == {(): [1, 4], (1,): [2, 3]}


def test_a_few_rows_are_learnt(trained):
    record = read_record(trained)
    assert (record.development["1.0"], record.gamma) == (1, 1)
    assert record.format == 3
    assert {path.name for path in trained.iterdir()} == {"seqzero.json", "tuned", "untuned"}


def test_without_sequencing_too(recipe, tmp_path):
    assert train(replace(recipe, sequenced=False, batch_size=2), tmp_path).development["1.0"] == 1
    parser = SlotFiller(
        read_record(tmp_path).layout, Writer(tmp_path / "tuned"), Writer(tmp_path / "untuned")
    )
    prefer(parser.untuned, ">")
    assert parser.parse(QUESTIONS[:1], [Mix(0.01, True)])[0][0].startswith(
        f"{SEARCH}(hat) and price >"
    )


def prefer(writer, text):
    """Makes `writer` sure of the tokens of `text`. Returns the list of prompts that it gets."""
    liked, asked = writer.tokens(text), []
    logits = torch.tensor([50.0 * (token in liked) for token in range(len(writer.tokenizer))])

    def next_logits(prompts):
        asked.extend(prompts)
        return dict.fromkeys(asked, logits)

    writer.next_logits = next_logits
    return asked


def test_gamma_one_is_the_tuned_model(parser):
    questions = [*QUESTIONS, "lamp over 5", "best red hat"]
    alone = SlotFiller(LAYOUT.unconstrained(), parser.tuned)
    assert parser.parse(questions, [Mix(1.0, True)]) == alone.parse(questions)


def test_the_untuned_model_can_choose_an_operator_that_train_lacks(parser):
    asked = prefer(parser.untuned, ">")
    low, high = parser.parse(
        [text.upper() for text in QUESTIONS], [Mix(0.01, True), Mix(0.9, True)]
    )
    assert high == GOLDS
    assert low[0].startswith(f"{SEARCH}(hat) and price >")
    assert low[2] == GOLDS[2]  # no condition, so the trie permits nothing
    # It is asked only after the attribute, and sees no match text.
    seen = {(one.question, parser.tuned.text(one.written)) for one in asked}
    assert ("hat under 5", "the condition is : price") in seen
    assert {text for _, text in seen} == {"the condition is : price", "the condition is : size"}


def test_the_trie_alone_keeps_the_tuned_model_to_the_allowed_strings(parser):
    slots = (LAYOUT.slots[0], replace(LAYOUT.slots[1], allowed={"price": ["="], "size": "=>"}))
    bound = SlotFiller(replace(LAYOUT, slots=slots), parser.tuned)
    (queries,) = bound.parse(QUESTIONS)
    assert queries[0].startswith(f"{SEARCH}(hat) and price =")
    assert queries[1:] == GOLDS[1:]
    assert replace(bound, layout=bound.layout.unconstrained()).parse(QUESTIONS) == [GOLDS]


@pytest.mark.parametrize("gamma", [0.0, 0.2, 1.0])
def test_a_closed_slot_is_exactly_one_allowed_string(gamma, parser):
    slot = Slot(LAYOUT.slots[0].cue, {"": ["red", "lamp"]}, closed=True)
    closed = replace(parser, layout=replace(LAYOUT, slots=[slot], join="".join))
    (filled,) = closed.parse(QUESTIONS, [Mix(gamma, True)])
    assert set(filled) <= {"red", "lamp"}
    assert gamma < 1 or filled[1:3] == ["red", "lamp"]  # left open, the first is `red bag`


def test_each_slot_is_trained_on_the_prompt_that_it_is_asked_with(parser):
    sequences = encode(parser.tuned, LAYOUT, [Example("Hat under 5", GOLDS[0])])
    text = parser.tuned.text
    assert [text(one["decoder_input_ids"]) for one in sequences] == [
        "matching algorithm ( hat",
        "the condition is : price < 5",
    ]
    learnt = [[token for token in one["labels"] if token >= 0] for one in sequences]
    assert list(map(text, learnt)) == ["hat", "price < 5"]
    for one in sequences:  # lower-cased, and with `hat` as the token that the slot copies
        assert tuple(one["input_ids"][1:-1]) == parser.tuned.tokens("hat under 5")


def test_prose_cues_make_one_sentence_and_stay_with_the_folder(recipe, parser, tmp_path):
    write_record(tmp_path, Record(replace(recipe, prose_cues=True), {}))
    (sequence,) = encode(parser.tuned, read_record(tmp_path).layout, ROWS[:1])
    written = parser.tuned.text(sequence["decoder_input_ids"])
    assert written == "the sentence searches for hat , and requires that price < 5"


@pytest.mark.parametrize("arguments", [["geoquery_sql"], ["ecommerce", "--no-seq"]])
def test_prose_cues_are_refused_where_there_are_none(arguments, tmp_path, capsys):
    assert main(["seqzero", "train", *arguments, "--prose-cues", f"-o={tmp_path}"]) == 2
    assert "--prose-cues is for ecommerce only" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_a_run_started_in_format_1_ends_in_it(recipe, tmp_path):
    recipe = replace(recipe, epochs=1)
    write_record(tmp_path, Record(recipe, {}, format=1))
    with mock.patch.object(SlotFiller, "parse", autospec=True, return_value=[GOLDS] * 11) as parse:
        train(recipe, tmp_path)
    parser, _, mixes = parse.call_args.args
    assert parser.layout is FORMATS[1].sequenced["ecommerce"]
    assert mixes == [Mix(tenths / 10, logarithm=False) for tenths in range(11)]
    assert read_record(tmp_path).format == 1


def test_a_stopped_run_resumes_to_the_same_weights(recipe, tmp_path):
    recipe, step, steps = replace(recipe, epochs=3), Trainer.training_step, []

    def stop_once(*arguments):
        steps.append(None)
        if len(steps) == 6:
            raise KeyboardInterrupt
        return step(*arguments)

    with mock.patch.object(SlotFiller, "parse", lambda _, __, mixes: [GOLDS] * len(mixes)):
        train(recipe, tmp_path / "whole")
        with mock.patch.object(Trainer, "training_step", stop_once):
            with pytest.raises(KeyboardInterrupt):
                train(recipe, tmp_path / "stopped")
            assert main(["seqzero", "eval", str(tmp_path / "stopped"), f"-o={tmp_path}"]) == 2
            (tmp_path / "stopped/checkpoints/checkpoint-6").mkdir()  # one that was cut short
            train(recipe, tmp_path / "stopped")
    assert len(steps) == 6 + 2
    whole, stopped = (tmp_path / name / "tuned/model.safetensors" for name in ("whole", "stopped"))
    assert whole.read_bytes() == stopped.read_bytes()


def test_nothing_in_the_output_folder_is_lost(recipe, trained, tmp_path, monkeypatch):
    forbid(monkeypatch, "mc2_tasks.experiments.seqzero.training.Writer")
    assert train(recipe, trained) == read_record(trained)
    with pytest.raises(UserError, match="started with epochs=80, not 1"):
        train(replace(recipe, epochs=1), trained)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(UserError, match="holds other files"):
        train(recipe, tmp_path)


def test_t5_is_taught_the_characters_that_it_cannot_write(caplog):
    writer = Writer("google-t5/t5-small")
    assert "<" not in writer.text(writer.tokens("price < 5"))
    writer = training._pretrained("google-t5/t5-small", CONDITIONS)
    assert "cannot write <," in caplog.text
    for condition in CONDITIONS:
        assert writer.text(writer.tokens(condition)).replace(" ", "") == condition.replace(" ", "")


def test_the_report_shows_it_beside_a_prompted_model(trained, real_data, tmp_path, capsys):
    for ablation in ([], ["--no-zero"], ["--trie-only"]):
        assert (
            main(["seqzero", "eval", str(trained), f"-o={tmp_path}", "--limit=4", *ablation]) == 0
        )
    prompted = evaluate("mc2_ecommerce_random", limit=4)
    del prompted["samples"]
    (tmp_path / "results_2026-01-01T00-00-00.0.json").write_text(json.dumps(prompted, default=str))

    report = tmp_path / "report.json"
    assert main(["report", str(tmp_path), "--against=seqzero", f"--json={report}"]) == 0
    figures = json.loads(report.read_text())
    assert figures["splits"] == ["ecommerce"]
    cells = {cell["setting"].split()[0]: cell for cell in figures["cells"]}
    assert cells.keys() == {"seqzero", "seqzero_no_zero", "seqzero_trie_only", "random"}
    assert cells["seqzero"]["well_formed"] > 0
    assert cells["seqzero_no_zero"]["against"][0]["setting"].startswith("seqzero gamma=1.0")


def test_the_report_names_prose_cues(recipe, trained, real_data, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "prose")
    write_record(folder, Record(replace(recipe, prose_cues=True), {"1.0": 0}))
    assert main(["seqzero", "eval", str(folder), f"-o={tmp_path}/results", "--limit=1"]) == 0
    # The terminal's layout depends on the length of the model's path. The CSV's does not.
    assert main(["report", f"{tmp_path}/results", f"--csv={tmp_path}/board.csv"]) == 0
    assert "seqzero cues=prose" in (tmp_path / "board.csv").read_text()


def test_a_retrained_model_can_be_gated(trained, real_data, tmp_path, capsys):
    retrained = shutil.copytree(trained, tmp_path / "retrained")
    model = BartForConditionalGeneration.from_pretrained(trained / "tuned")
    model.final_logits_bias += 1  # other weights, with the same replies
    model.save_pretrained(retrained / "tuned")
    old, new = tmp_path / "results/old", tmp_path / "results/new"
    for folder, results in ((trained, old), (retrained, new)):
        assert main(["seqzero", "eval", str(folder), f"-o={results}", "--limit=2"]) == 0

    assert main(["report", str(new), f"--baseline={old}"]) == 0
    # Where the baseline has both, the new model cannot stand in for the old.
    both = shutil.copytree(tmp_path / "results", tmp_path / "both")
    assert main(["report", str(new), f"--baseline={both}"]) == 3
    assert capsys.readouterr().err.count("not comparable") == 1


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("seqzero.json", '{"format": 4}', "upgrade mc2-tasks"),
        ("seqzero.json", '{"format": 1}', "is damaged"),
        ("tuned/model.safetensors", "cut", "cannot be loaded"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(file, text, message, trained, tmp_path, capsys):
    folder = shutil.copytree(trained, tmp_path / "copy")
    (folder / file).write_text(text)
    assert main(["seqzero", "eval", str(folder), f"-o={tmp_path}/results"]) == 2
    assert message in capsys.readouterr().err


def test_of_equally_good_gammas_the_greatest_is_chosen(recipe):
    assert Record(recipe, {"0.0": 0.25, "0.4": 0.5, "0.5": 0.5, "1.0": 0.4}).gamma == 0.5


def weights(folder):
    return Writer(folder).model.get_input_embeddings().weight


def test_another_model_votes_beside_a_reused_one(recipe, trained, tmp_path, monkeypatch):
    forbid(monkeypatch, "mc2_tasks.experiments.seqzero.training.fine_tune")
    knowing = replace(recipe, untuned_model=str(trained / "tuned"))
    record = train(knowing, tmp_path / "other", trained)
    assert record.development["1.0"] == 1
    assert torch.equal(weights(tmp_path / "other/untuned"), weights(trained / "tuned"))
    assert torch.equal(weights(tmp_path / "other/tuned"), weights(trained / "tuned"))
    assert read_record(tmp_path / "other").recipe == knowing
    with pytest.raises(UserError, match="with the same flags"):
        train(replace(knowing, epochs=1), tmp_path / "shorter", trained)
    with pytest.raises(UserError, match="different tokenizers"):
        train(replace(recipe, untuned_model="google-t5/t5-small"), tmp_path / "t5")


def test_the_first_clause_may_have_a_model_of_its_own(recipe, trained, tmp_path):
    query = "SELECT STATEalias0.AREA FROM STATE AS STATEalias0 ;"
    own = replace(recipe, epochs=1, first_model=str(trained / "tuned"), first_epochs=2)
    with pytest.raises(UserError, match="is for geoquery_sql"):
        train(own, tmp_path / "refused")
    train(replace(own, benchmark="geoquery_sql"), tmp_path, rows=[Example("areas", query)])
    first, start = weights(tmp_path / "first"), weights(trained / "tuned")
    assert 0 < (first - start).abs().max() < 1e-3  # two steps, at its own low rate
    assert not torch.allclose(first, weights(tmp_path / "tuned"), atol=1e-2)
