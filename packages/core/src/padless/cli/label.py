"""What `label` prints."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from padless.classify.head import Value
from padless.cli.command import print_json, printed_json
from padless.notices import printable
from padless.report.wording import answer, count, metric, percent

if TYPE_CHECKING:
    from padless.studies.labelling.project import Project
    from padless.studies.labelling.rounds import Round

_SHOWN, _CHARACTERS, _BAR = 5, 100, 30
_ADVICE = {
    "too_few": "It is too early to tell whether more labelling pays, so go on.",
    "pays": "More labelling still pays.",
    "flat": "The curve has flattened, so more labelling is unlikely to gain much.",
}


def serve_page(
    project: "Project",
    port: int | None,
    out: Path | None,
    overwrite: bool,
    seed: int,
    as_json: bool,
) -> None:
    from padless.serve.labelling.serving import serve_labelling

    def announce(url: str) -> None:
        print(printed_json({"url": url}) if as_json else url, flush=True)

    serve_labelling(project, port, out, overwrite, announce, seed)


def print_round(found: "Round", as_json: bool) -> None:
    if as_json:
        print_json(asdict(found))
    else:
        parts = (_progress(found), _doubts(found), _next_rows(found))
        print(printable("\n\n".join("\n".join(lines) for lines in parts if lines)))


def _progress(found: "Round") -> list[str]:
    if not found.labelled:
        return ["No text is labelled yet, so there is no score."]
    lines = [f"Labelled so far: {count(found.labelled, 'text')}."]
    if now := found.estimate:
        lines.append(
            f"Estimated {metric(found.metric)}: {percent(now.score)} (95% interval "
            f"{percent(now.low)} to {percent(now.high)}), from "
            f"{count(found.scored_rows, 'random row')}."
        )
        lines += [
            f"{one.labels:>8,} labels  {percent(one.score):>6}  {'#' * round(_BAR * one.score)}"
            for one in found.curve
        ]
    else:
        lines.append(f"A score needs more random rows than the {found.scored_rows:,} so far.")
    lines.append(_ADVICE[found.advice])
    if found.needy:
        shown = [f"{label} ({found.labels[label]:,})" for label in found.needy[: 2 * _SHOWN]]
        more = f" and {len(found.needy) - len(shown):,} more" * (len(found.needy) > len(shown))
        lines.append(f"Labels that need rows: {', '.join(shown)}{more}.")
    return lines


def _doubts(found: "Round") -> list[str]:
    lines = [
        f"  line {row.line}: {answer(row.label)} -> {answer(row.suggested)}: {_short(row.text)}"
        for row in found.doubted[:_SHOWN]
    ]
    return ["The model doubts these labels:", *lines] if lines else []


def _next_rows(found: "Round") -> list[str]:
    rows = count(len(found.next), "row")
    if not found.next:
        lines = ["Every text is labelled or marked `?`, or is a near-duplicate of one that is."]
        return lines + ([f"Train: {found.commands['train']}"] if found.out else [])
    if found.out is None:
        return [
            f"Label these {rows} next. Add --out round.xlsx for a sheet to label them in.",
            *(f"  line {r.line}{_hint(r.suggested)}: {_short(r.text)}" for r in found.next),
        ]
    return [
        f"Wrote {found.out}. Fill in {found.label_column!r} for the top {rows}, of which "
        f"{sum(row.random for row in found.next):,} are random, and save it.",
        "A suggestion counts only once you copy it there. Type ? for a text that you cannot label.",
        *["Join several labels with commas, and type [] if none applies."] * found.multi_label,
        f"Next round: {found.commands['label']}",
        f"Or train:   {found.commands['train']}",
    ]


def _hint(suggested: Value | None) -> str:
    return "" if suggested is None else f" ({answer(suggested)}?)"


def _short(text: str) -> str:
    text = " ".join(text.split())
    return f"{text[:_CHARACTERS]}{'…' * (len(text) > _CHARACTERS)}"
