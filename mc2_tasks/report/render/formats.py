"""The report as Markdown, LaTeX, CSV and JSON."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from string import Template

from mc2_tasks.report.analysis.findings import Cell, Findings, Versus
from mc2_tasks.report.render.table import Table
from mc2_tasks.scoring.scorer import METRICS

LATEX_ROWS = 40
LATEX_FLOATS = 15  # LaTeX stops when too many are waiting for a place
_LATEX_TABLE = Template(r"""\begin{table}[htbp]
\centering
\caption{$caption}
\label{tab:$label}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\begin{tabular}{$columns}
\toprule
$header
\midrule
$body
\bottomrule
\end{tabular}}
\end{table}""")
_LATEX_NAMES = {
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{'"': r"\texttt{\char34}", "`": r"\texttt{\char18}", "²": r"\textsuperscript{2}"},
    **{"\N{DAGGER}": r"$^\dagger$", "\N{DOUBLE DAGGER}": r"$^\ddagger$"},
}


def as_markdown(findings: Findings, tables: Sequence[Table]) -> str:
    """Render the tables and the notes as Markdown."""
    blocks: list[str] = []
    for table in tables:
        rule = ["---" if at < table.labels else "---:" for at in range(len(table.header))]
        header, *rows = ([*map(_markdown_text, line)] for line in (table.header, *table.rows))
        for (row, column), figure in table.figures.items():
            rows[row][column] = (
                _bold(rows[row][column], "**{}**") if figure.is_best else rows[row][column]
            )
        grid = "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *rows))
        blocks += (_markdown_text(" ".join(paragraph)) for paragraph in table.verdict)
        blocks += [f"### {_markdown_text(table.title)}", grid, *map(_markdown_text, table.notes)]
        blocks += [f"**Method.** {_markdown_text(table.method)}"] if table.method else []
    if findings.notes:
        blocks.append("\n".join(f"- {_markdown_text(note)}" for note in findings.notes))
    return "\n\n".join(blocks) + "\n"


def _bold(score: str, form: str) -> str:
    """Put a score's figure in bold, and not its interval or its marks."""
    return re.sub(r"^-?[\d.]+", lambda figure: form.format(figure[0]), score)


def _markdown_text(text: str) -> str:
    """Escape what could make markup or a link. An underscore inside a word cannot."""
    markup = r"[\\`*\[\]<>|&~#$@!:]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\."
    return re.sub(markup, r"\\\g<0>", " ".join(text.split()))


def as_latex(findings: Findings, tables: Sequence[Table]) -> str:
    """Render a LaTeX fragment to `\\input`. A table too long for a page takes further floats."""
    blocks = [r"% Needs \usepackage{booktabs,graphicx}"]
    labels = Counter[str]()
    for table in tables:
        columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
        cells = [list(map(_latex_text, line)) for line in (table.header, *table.rows)]
        for (row, column), figure in table.figures.items():
            if figure.is_best:
                cells[row + 1][column] = _bold(cells[row + 1][column], r"\textbf{{{}}}")
        # The braces keep a first cell's [ or * from being read as part of the \\ before it.
        header, *rows = ("{}" + " & ".join(line) + r" \\" for line in cells)
        for at in (at for at in table.blocks if at % LATEX_ROWS):
            rows[at] = f"\\midrule\n{rows[at]}"
        for start in range(0, len(rows), LATEX_ROWS):
            title = f"{table.title} (continued)" if start else table.title
            labels[table.slug] += 1
            blocks.append(
                _LATEX_TABLE.substitute(
                    caption=_latex_text(" ".join([f"{title}.", *table.notes])),
                    label=f"{table.slug}-{labels[table.slug]}".removesuffix("-1"),
                    columns=columns,
                    header=header,
                    body="\n".join(rows[start : start + LATEX_ROWS]),
                )
            )
            blocks += [] if len(blocks) % LATEX_FLOATS else [r"\clearpage"]
        blocks += [rf"\paragraph{{Method.}} {_latex_text(table.method)}"] if table.method else []
    blocks += [f"% {_latex_text(note)}" for note in findings.notes]
    return "\n\n".join(blocks) + "\n"


def _latex_text(text: str) -> str:
    """pdfLaTeX knows accented Latin letters, and would stop at most other characters."""

    def escape(char: str) -> str:
        if char in _LATEX_NAMES or char in "&%$#_{}":
            return _LATEX_NAMES.get(char, f"\\{char}")
        is_known = " " <= char <= "~" or ("\xc0" <= char <= "\xff" and char not in "ÐÞðþ")
        return char if is_known else f"[U+{ord(char):04X}]"

    return re.sub("-(?=-)", "-{}", "".join(map(escape, " ".join(text.split()))))


def as_csv(findings: Findings, _tables: Sequence[Table]) -> str:
    """Render a CSV line for each cell, with two columns for each setting it is compared with."""
    records = [
        {name: _csv_text(value) for name, value in (_exact_match(cell) | _other(cell)).items()}
        for cell in findings.cells
    ]
    # Format 1's columns keep their places.
    columns = [name for part in (_exact_match, _other) for c in findings.cells for name in part(c)]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(columns)), lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def _exact_match(cell: Cell) -> dict[str, object]:
    place = {name: getattr(cell, name) for name in ("model", "setting", "split", "items")}
    sizes = {"shots": cell.shots, "prompt_characters": cell.prompt_characters}
    exact = cell.metrics.get("exact_match")
    record = place | _generation_scores(cell) | sizes | _paired("", exact.against if exact else ())
    return record | {part: cell.signature[part] for part in ("tested", "how")}


def _generation_scores(cell: Cell) -> dict[str, float | None]:
    """Give the scores that the JSON and the CSV have as a cell's own fields."""
    exact, *others = (vars(cell.metrics[name]) if name in cell.metrics else {} for name in METRICS)
    scores = *map(exact.get, ("value", "low", "high")), *(other.get("value") for other in others)
    return dict(zip((METRICS[0], "low", "high", *METRICS[1:]), scores, strict=True))


def _other(cell: Cell) -> dict[str, object]:
    record: dict[str, object] = {"cut_off": cell.cut_off, "no_answer": cell.no_answer}
    if cell.prompt_tokens is not None:
        record["prompt_tokens"] = cell.prompt_tokens
    record |= vars(cell.usage) if cell.usage else {}
    if found := cell.relabelled:
        record |= {"taught items": found.taught_items, "score on taught items": found.on_taught}
        drop = vars(found.against_plain) if found.against_plain else {}
        record |= {f"relabelling {name}": value for name, value in drop.items()}
    for name, score in cell.metrics.items():
        if name not in ("exact_match", "well_formed"):
            record |= {name: score.value, f"{name} low": score.low, f"{name} high": score.high}
            record |= _paired(f"{name} ", score.against)
    return record


def _paired(prefix: str, against: Sequence[Versus]) -> dict[str, object]:
    record: dict[str, object] = {}
    for versus in against:
        record[f"{prefix}difference from {versus.setting}"] = versus.difference
        record[f"{prefix}p against {versus.setting}"] = versus.p_value
    return record


def _csv_text(value: object) -> object:
    """Quote text that starts like a formula, which a spreadsheet would run."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+@-]", value) else value


def as_json(findings: Findings, _tables: Sequence[Table]) -> str:
    """Every figure."""
    figures = asdict(findings)
    for cell, record in zip(findings.cells, figures["cells"], strict=True):
        against = record["metrics"].get("exact_match", {}).get("against", [])
        record.update(_generation_scores(cell), against=against)
    return json.dumps(figures, indent=2) + "\n"


RENDERERS = {"markdown": as_markdown, "latex": as_latex, "csv": as_csv, "json": as_json}
