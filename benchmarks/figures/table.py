"""The results as Markdown."""

import math

HEADER = "| What | forkyard | Peer | Ratio | Target | Met |\n|---|---|---|---|---|---|"
SCALES = {"seconds": [(1, "s"), (1e-3, "ms")], "bytes": [(1e9, "GB"), (1e6, "MB"), (1e3, "KB")]}


def markdown(parts):
    machines = dict.fromkeys(part.machine for part in parts)
    rows = [line(row) for part in parts for row in part.rows]
    notes = dict.fromkeys(f"- {note}" for part in parts for note in part.notes)
    return "\n".join([*machines, "", HEADER, *rows, "", *notes])


def line(row):
    peer = row.peer and f"{row.peer}: {amount(row.theirs, row.unit)}"
    return (
        f"| {' | '.join([row.what, amount(row.ours, row.unit), peer, ratio(row), *verdict(row)])} |"
    )


def amount(value, unit):
    if value is None:
        return "missing"
    if unit == "count" or value == 0:
        return f"{value:,.0f}"
    scale, name = next((s for s in SCALES[unit] if abs(value) >= s[0]), SCALES[unit][-1])
    return f"{digits(value / scale)} {name}"


def digits(value):
    """Three significant ones."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def ratio(row):
    if row.interval:
        return "{1:.3f} ({0:.3f} to {2:.3f})".format(*row.interval)
    if row.ratio is None:
        return ""
    return f"1/{1 / row.ratio:.0f}" if 0 < row.ratio < 0.1 else f"{row.ratio:.2f}"


def verdict(row):
    """The target, and whether it is met. An interval must lie on one side of it."""
    if row.target:
        return row.target.text, "yes" if row.target.met else "**no**"
    if row.most is None:
        return "", ""
    target = f"≤ 1/{1 / row.most:.0f}" if row.most < 1 else f"≤ {row.most:g}"
    if row.ratio is None:
        return target, "not measured"
    low, _, high = row.interval or [row.ratio] * 3
    return target, "yes" if high <= row.most else "**no**" if low > row.most else "unresolved"
