"""What `audit` prints."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from padless.cli.command import print_json
from padless.notices import printable
from padless.report.wording import answer, count

if TYPE_CHECKING:
    from padless.studies.audit import Audit, Suspect

_SHOWN, _CHARACTERS = 20, 100


def print_audit(found: "Audit", as_json: bool) -> None:
    if as_json:
        print_json(asdict(found))
        return
    lines = [
        f"About {found.estimated_wrong:,} of the {found.rows:,} labels "
        f"({found.estimated_wrong / found.rows:.1%}) look wrong. Another label is suggested for "
        f"{count(len(found.suspects), 'row')}; further down, more of those are the model's "
        "mistakes."
    ]
    for one in found.suspects[:_SHOWN]:
        text = " ".join(" | ".join(filter(None, (one.text, one.text_pair))).split())
        lines += [
            f"\n{one.score:.2f}  line {one.line}: {_change(one)}",
            f"      {text[:_CHARACTERS]}{'…' * (len(text) > _CHARACTERS)}",
        ]
    if len(found.suspects) > _SHOWN:
        lines.append("\n--out sheet.xlsx has them all.")
    if found.confused:
        lines.append("\nThese classes are confused so often that they may be one:")
    for pair in found.confused[:_SHOWN]:
        first, second = pair["labels"]
        lines.append(f"  {first} and {second}: {pair['share']:.0%} of their rows are swapped")
    print(printable("\n".join(lines)))


def _change(row: "Suspect") -> str:
    """A row's label and the suggestion. Of entities, only those that differ."""
    sides = [row.label, row.suggested]
    lists = [side for side in sides if isinstance(side, list)]
    if not any(isinstance(one, list) for side in lists for one in side):
        return " -> ".join(map(answer, sides))
    return " -> ".join(
        ", ".join(f"{row.text[a:b]!r} {label}" for a, b, label in own if [a, b, label] not in other)
        or "(not marked)"
        for own, other in (lists, lists[::-1])
    )
