"""The speed-ups as a bar chart in SVG: a group of bars for each model, a bar for each table."""

import math
from collections.abc import Sequence
from html import escape
from itertools import cycle

from bench.report import SPEED_UP, Table

COLOURS = ("#1f5fa8", "#7fb2e5", "#b5541c", "#f0ad7a", "#2c7a4b", "#8fcfa5")
WIDTH, LEFT, RIGHT = 640, 170, 50
BAR, GAP, LINE = 11, 9, 17


def _series(table: Table) -> dict[str, float]:
    column = table.header.index(SPEED_UP)
    cells = {str(row[0]).strip("*"): row[column] for row in table.rows}
    return {name: cell for name, cell in cells.items() if isinstance(cell, float)}


def _text(x: float, y: float, text: str, anchor: str = "start", size: int = 12) -> str:
    style = f'text-anchor="{anchor}" font-size="{size}" fill="#24292f"'
    return f'<text x="{x:.0f}" y="{y + size * 0.35:.0f}" {style}>{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def to_svg(tables: Sequence[Table]) -> str:
    charted = [table for table in tables if SPEED_UP in table.header]
    series = list(zip(map(_series, charted), cycle(COLOURS)))
    most = math.ceil(max((ratio for ratios, _ in series for ratio in ratios.values()), default=1))
    scale = (WIDTH - LEFT - RIGHT) / most

    parts = [_text(LEFT, 18, "Graft's speed over the fastest peer's", size=14)]
    y = 34
    for table, (_, colour) in zip(charted, series, strict=True):
        parts += [_box(LEFT, y, BAR, BAR, colour), _text(LEFT + LINE, y + BAR / 2, table.title)]
        y += LINE
    top = y = y + GAP
    for name in dict.fromkeys(name for ratios, _ in series for name in ratios):
        bars = [(ratios[name], colour) for ratios, colour in series if name in ratios]
        parts.append(_text(LEFT - 8, y + BAR * len(bars) / 2, name, "end"))
        for ratio, colour in bars:
            end = LEFT + max(ratio, 1) * scale
            parts.append(_box(LEFT, y, ratio * scale, BAR - 1, colour))
            parts.append(
                _text(end + 4, y + BAR / 2, f"{ratio:.2f}\N{MULTIPLICATION SIGN}", size=10)
            )
            y += BAR
        y += GAP
    parts.append(_box(LEFT + scale, top - 4, 1, y - top, "#24292f"))
    parts.append(_text(LEFT + scale, y + 6, "the peer", "middle", size=10))

    height = y + 20
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">'
    return "\n".join([opening, _box(0, 0, WIDTH, height, "white"), *parts, "</svg>\n"])
