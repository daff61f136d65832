"""Draws costs as grouped bars, in SVG that reads on a light or a dark page."""

COLOURS = "#0b8f8a", "#c2571a", "#8a7fb8"
INK = "#7a828c"
WIDTH, LEFT, TOP, BAR, GAP = 720, 84, 56, 17, 14


def draw(costs: dict[str, dict[str, float]], engines: list[str]) -> str:
    """`costs` is in µs, by workload and engine. The others are labelled as times the first."""
    per_us = (WIDTH - LEFT - 110) / max(max(own.values()) for own in costs.values())
    parts = ['<text x="0" y="14" font-weight="bold">µs of CPU per input record</text>']
    for number, (engine, colour) in enumerate(zip(engines, COLOURS, strict=True)):
        x = LEFT + number * 170
        parts.append(f'<rect x="{x}" y="28" width="12" height="12" fill="{colour}"/>')
        parts.append(f'<text x="{x + 18}" y="39">{engine}</text>')
    y = TOP
    for workload, own in costs.items():
        parts.append(f'<text x="0" y="{y + 13}">{workload}</text>')
        for engine, colour in zip(engines, COLOURS, strict=True):
            if engine not in own:
                continue
            length = own[engine] * per_us
            times = "" if engine == engines[0] else f" ({own[engine] / own[engines[0]]:.1f}x)"
            parts.append(
                f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="15" fill="{colour}"/>'
                f'<text x="{LEFT + length + 6:.0f}" y="{y + 12}">{own[engine]:.1f}{times}</text>'
            )
            y += BAR
        y += GAP
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">'
    )
    return "\n".join([start, *parts, "</svg>\n"])
