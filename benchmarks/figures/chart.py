"""Times on a logarithmic axis, as an SVG with no background and colours that suit any page."""

import math
from html import escape

from figures.table import amount

WIDTH, LEFT, RIGHT, LINE = 680, 215, 610, 20
OURS, INK = "#2f81f7", "#777f89"


def svg(bars):
    """`bars` holds a group, a label and seconds for each."""
    groups = {}
    for group, label, seconds in bars:
        groups.setdefault(group, {})[label] = seconds
    logarithms = [math.log10(seconds) for _, _, seconds in bars]
    low, high = math.ceil(min(logarithms)) - 1, math.ceil(max(logarithms))

    def x(seconds):
        return round(LEFT + (RIGHT - LEFT) * (math.log10(seconds) - low) / (high - low))

    marks, y = [], 0
    for group, times in groups.items():
        y += LINE + 6
        marks.append(text(8, y, group, 'font-weight="bold"'))
        for label, seconds in times.items():
            y += LINE
            marks += dot(x(seconds), y, label, seconds)
    grid = [tick(x(10**power), y + 10, 10**power) for power in range(low, high + 1)]
    caption = text((LEFT + RIGHT) // 2, y + 46, "Median, logarithmic scale", 'text-anchor="middle"')
    return document(y + 56, [*grid, *marks, caption])


def dot(x, y, label, seconds):
    # Dots, since a bar's length means nothing on an axis without a zero.
    colour = OURS if label == "forkyard" else INK
    return [
        text(20, y, label, f'fill="{colour}"'),
        f'<circle cx="{x}" cy="{y - 4}" r="5" fill="{colour}"/>',
        text(x + 10, y, amount(seconds, "seconds"), f'fill="{colour}"'),
    ]


def tick(x, bottom, seconds):
    label = f"{seconds:g} s" if seconds >= 1 else f"{seconds * 1000:g} ms"
    rule = f'<path d="M{x} 32V{bottom}" stroke="{INK}" opacity=".25"/>'
    return rule + text(x, bottom + 16, label, 'text-anchor="middle"')


def text(x, y, content, attributes):
    return f'<text x="{x}" y="{y}" {attributes}>{escape(content)}</text>'


def document(height, elements):
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {height}" '
        f'role="img" font-family="sans-serif" font-size="13" fill="{INK}">'
    )
    title = "<title>Times of forkyard and its peers</title>"
    return "\n".join([opening, title, *elements, "</svg>\n"])
