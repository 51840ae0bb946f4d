"""Horizontal bars on a logarithmic scale, as SVG."""

from math import log10

WIDTH, LEFT, ROW, DECADE = 760, 200, 20, 96
OURS, OTHERS = "#d9642c", "#8a94a0"


def text(x, y, words, style=""):
    return f'<text x="{x:.0f}" y="{y}" style="{style}">{words}</text>'


def bar(y, name, value):
    length = DECADE * log10(max(value, 1))
    colour = OURS if name.startswith("pyebpf") else OTHERS
    yield text(LEFT - 8, y + 12, name, "text-anchor:end")
    yield f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="{ROW - 5}" rx="2" fill="{colour}"/>'
    yield text(LEFT + length + 6, y + 12, f"{value:,.0f}")


def draw_bars(title, groups):
    """`groups` maps a heading to names and values. Bars start at 1."""
    parts, y = [text(12, 24, title, "font-size:15px;font-weight:bold")], 36
    for heading, values in groups.items():
        parts.append(text(LEFT, y + 18, heading, "font-weight:bold"))
        y += ROW + 6
        for name, value in values.items():
            parts += bar(y, name, value)
            y += ROW
    size = f'width="{WIDTH}" height="{y + 8}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join((opening, f'<rect {size} fill="white"/>', *parts, "</svg>\n"))
