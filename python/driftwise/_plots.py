"""The small SVG plots that results show in a notebook. They take its text's colour."""

import html

ADAPTED, FROZEN = "#2a78d6", "#8a8a8a"
LEFT, WIDTH, ROW, TOP = 170, 380, 30, 30


def _text(x: float, y: float, text: str, anchor: str = "start", colour: str = "currentColor") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{html.escape(text)}</text>'


def _plot(title: str, names: list[str], marks: list[str]) -> str:
    labels = [_text(LEFT - 10, TOP + ROW * row + 16, name, "end") for row, name in enumerate(names)]
    size = f'width="{LEFT + WIDTH + 90}" height="{TOP + ROW * len(names)}"'
    body = title + "".join(labels + marks)
    return f'<svg role="img" {size} font-family="sans-serif" font-size="12">{body}</svg>'


def errors(rows: list[tuple[str, float | None, float | None]], method: str) -> str:
    """Draws each domain's error, frozen and adapted. With no labels, there is nothing to draw."""
    most = max((error for _, *both in rows for error in both if error), default=0)
    marks = []
    for row, (_, *both) in enumerate(rows):
        for offset, error, colour in zip([0, 12], both, [FROZEN, ADAPTED], strict=True):
            if error is not None and most:
                y, width = TOP + ROW * row + offset, WIDTH * error / most
                marks.append(f'<rect x="{LEFT}" y="{y}" width="{width:.1f}" height="11" fill="{colour}"/>')
                marks.append(_text(LEFT + width + 5, y + 10, f"{error:.1%}"))
    title = _text(LEFT - 10, 16, "Error", "end") + _text(LEFT, 16, "frozen", colour=FROZEN)
    title += _text(LEFT + 50, 16, method, colour=ADAPTED)
    return _plot(title, [name for name, *_ in rows], marks) if marks else ""


def gains(rows: list[tuple[str, float, float, float]], metric: str) -> str:
    """Draws each method's gain with its interval."""
    least, most = min(0, *(row[2] for row in rows)), max(0.01, *(row[3] for row in rows))

    def x(value: float) -> float:
        return round(LEFT + WIDTH * (value - least) / (most - least), 1)

    marks = [f'<path d="M{x(0)} {TOP - 4}v{ROW * len(rows)}" stroke="{FROZEN}"/>']
    for row, (_, gain, low, high) in enumerate(rows):
        y = TOP + ROW * row + 12
        marks.append(f'<path d="M{x(low)} {y}H{x(high)}" stroke="{ADAPTED}" stroke-width="2"/>')
        marks.append(f'<circle cx="{x(gain)}" cy="{y}" r="4" fill="{ADAPTED}"/>')
        marks.append(_text(x(high) + 8, y + 4, f"{100 * gain:+.1f}"))
    title = _text(LEFT, 16, f"Points of {metric} over the frozen model, with 95% intervals")
    return _plot(title, [name for name, *_ in rows], marks)
