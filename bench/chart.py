"""Draws the comparisons in a page that holds `make bench`'s table: chart.py PAGE >CHART.svg"""

import math
import re
import sys
from html import escape
from pathlib import Path

ROW, LABELS, DECADE = 18, 620, 70


def comparisons(page: str) -> list[tuple[str, float]]:
    rows = re.findall(
        r"^\| (.*?) \| .*? \| (.*?) \| .*? \| ([0-9.,]+)x (better|worse) ", page, re.M
    )
    return [
        (f"{job}, beside {peer}", float(ratio.replace(",", "")) ** (1 if way == "better" else -1))
        for job, peer, ratio, way in rows
    ]


def main() -> None:
    rows = sorted(comparisons(Path(sys.argv[1]).read_text()), key=lambda row: -row[1])
    even = LABELS + DECADE
    width = even + DECADE * math.ceil(math.log10(rows[0][1]) + 1)
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{ROW * len(rows) + 40}"'
    )
    print('font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>')
    print(f'<text x="{even}" y="16">Times better than the peer (logarithmic)</text>')
    for number, (label, ratio) in enumerate(rows):
        top, length = 28 + ROW * number, DECADE * math.log10(ratio)
        colour = "#2b7a4b" if ratio >= 1 else "#b3412e"
        text = escape(label.replace("`", ""))
        print(f'<text x="{LABELS}" y="{top + 11}" text-anchor="end">{text}</text>')
        print(f'<rect x="{even + min(length, 0):.0f}" y="{top}" width="{abs(length) + 1:.0f}"')
        print(f'height="{ROW - 4}" fill="{colour}"/>')
        shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.2g}"
        print(f'<text x="{even + max(length, 0) + 6:.0f}" y="{top + 11}">{shown}</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
