"""`mc2 seqzero train` and `mc2 seqzero eval`."""

from argparse import ArgumentTypeError, Namespace
from dataclasses import fields
from pathlib import Path

from mc2_tasks.cli.arguments import Commands, add_command, at_least
from mc2_tasks.cli.output import print_scores, print_table
from mc2_tasks.core.spec import DEFAULT_SEED
from mc2_tasks.experiments.seqzero.formats import BENCHMARKS
from mc2_tasks.tasks.catalogue import split_of


def learning_rate(text: str) -> float:
    if not 0 < float(text) < 1:
        raise ArgumentTypeError("must be between 0 and 1")
    return float(text)


def add_commands(commands: Commands) -> None:
    about = "Train and evaluate SeqZero, a fine-tuned parser."
    group = commands.add_parser(
        "seqzero", help=about, description=about, example="mc2 seqzero train --help"
    )
    steps = group.add_subparsers(required=True, metavar="STEP", prog=group.prog)

    train = add_command(
        steps,
        "train",
        run_train,
        "mc2 seqzero train ecommerce --model facebook/bart-base -o models/ecommerce",
        "--model --untuned-model --epochs --batch-size --learning-rate --prose-cues",
    )
    train.add_argument("benchmark", type=split_of, choices=BENCHMARKS, help="the data to train on")
    train.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="for the model"
    )
    default = "default: %(default)s"
    train.add_argument("--model", default="facebook/bart-large", metavar="NAME", help=default)
    train.add_argument(
        "--untuned-model", metavar="NAME", help="the model that votes, if not the one that is tuned"
    )
    train.add_argument(
        "--first-model", metavar="NAME", help="geoquery_sql only: a model to tune for FROM alone"
    )
    train.add_argument("--first-epochs", type=at_least(1), metavar="N", help="default: --epochs")
    train.add_argument(
        "--reuse", type=Path, metavar="DIR", help="take the tuned model from this earlier run"
    )
    train.add_argument("--epochs", type=at_least(1), default=20, metavar="N", help=default)
    train.add_argument("--batch-size", type=at_least(1), default=8, metavar="N", help=default)
    train.add_argument(
        "--learning-rate", type=learning_rate, default=3e-5, metavar="X", help=default
    )
    train.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    train.add_argument("--seed", type=at_least(0), default=DEFAULT_SEED, help=default)
    train.add_argument(
        "--limit",
        type=at_least(1),
        metavar="N",
        help="use only N training and N development examples",
    )
    train.add_argument(
        "--no-seq",
        dest="sequenced",
        action="store_false",
        help="ablation: write the query in one go, not clause by clause",
    )
    train.add_argument(
        "--prose-cues",
        action="store_true",
        help="ecommerce only: cue the slots as one English sentence, which suits BART-base better",
    )

    evaluate = add_command(steps, "eval", run_eval, "mc2 seqzero eval models/ecommerce -o results")
    evaluate.add_argument("folder", type=Path, metavar="DIR", help="from `mc2 seqzero train`")
    evaluate.add_argument(
        "-o",
        "--output",
        "--output_path",
        type=Path,
        required=True,
        metavar="RESULTS",
        help="for mc2 report",
    )
    evaluate.add_argument("--limit", type=at_least(1), metavar="N", help="the first N items only")
    ablations = evaluate.add_mutually_exclusive_group()
    for name, meaning in (
        ("no_zero", "ablation: the tuned model alone"),
        ("trie_only", "ablation: the tuned model, kept to the schema's allowed strings"),
    ):
        flag = f"--{name.replace('_', '-')}"
        ablations.add_argument(
            flag, dest="ablation", action="store_const", const=name, help=meaning
        )


def run_train(args: Namespace) -> None:
    """Fine-tune a sequence-to-sequence model, and choose gamma on the development set.

    The same command resumes a run that was stopped.
    """
    from mc2_tasks.experiments.seqzero.folder import TrainingSpec
    from mc2_tasks.experiments.seqzero.training import train

    recipe = TrainingSpec(
        **{field.name: getattr(args, field.name) for field in fields(TrainingSpec)}
    )
    record = train(recipe, args.output, args.reuse)
    rows = ((gamma, f"{score:.4f}") for gamma, score in record.development.items())
    print_table(("gamma", "exact match on dev"), rows)
    print(f"\nThe model is in {args.output}, with gamma {record.gamma}.")


def run_eval(args: Namespace) -> None:
    """Run a trained model on its benchmark's test items through lm-eval, for `mc2 report`."""
    from mc2_tasks.experiments.seqzero.evaluation import evaluate

    print_scores(*evaluate(args.folder, args.output, args.limit, args.ablation))
