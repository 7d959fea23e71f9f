"""Draw the training speeds in a result of `encoders.py --out` as an SVG bar chart.

python benchmarks/chart.py benchmarks/results/encoders.json > docs/images/speed.svg
"""

import json
import statistics
import sys
from html import escape
from pathlib import Path

DATA = {"chnsenticorp": "ChnSentiCorp", "mrpc": "MRPC"}
NAMES = {
    "none": "Padless",
    "grouped": "Trainer, group_by_length",
    "longest": "Trainer, pad to longest",
    "max": "Trainer, pad to 512",
}
LEFT, WIDTH, LINE = 200, 420, 26


def draw(report):
    rows = [row for row in report["training"] if row["batch_size"] == 16]
    rows.sort(key=lambda row: list(NAMES).index(row["padding"]))
    scale = WIDTH / max(max(row["tokens_per_second"]) for row in rows)
    title = f"Real tokens per second: BERT-base, batch 16, {escape(report['hardware'])}"
    shapes, y = [f'<text x="16" y="28" font-weight="bold">{title}</text>'], 36
    for data in dict.fromkeys(row["data"] for row in rows):
        y += LINE
        shapes.append(f'<text x="16" y="{y}" font-weight="bold">{DATA[data]}</text>')
        for row in (row for row in rows if row["data"] == data):
            y += LINE
            speeds = row["tokens_per_second"]
            middle, low, high = statistics.median(speeds), min(speeds), max(speeds)
            colour = "#2563eb" if row["padding"] == "none" else "#a8b0bb"
            shapes += [
                f'<text x="16" y="{y}">{NAMES[row["padding"]]}</text>',
                f'<path d="M{LEFT} {y - 5}h{middle * scale:.0f}" stroke="{colour}" '
                'stroke-width="18"/>',
                f'<path d="M{LEFT + low * scale:.0f} {y - 5}H{LEFT + high * scale:.0f}" '
                'stroke="#111" stroke-width="2"/>',
                f'<text x="{LEFT + high * scale + 8:.0f}" y="{y}">{middle:,.0f}</text>',
            ]
        y += 8
    size = f'width="{LEFT + WIDTH + 70}" height="{y + 12}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14">'
    )
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *shapes, "</svg>"])


if __name__ == "__main__":
    print(draw(json.loads(Path(sys.argv[1]).read_text())))
