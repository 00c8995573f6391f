"""Charts as inline SVG."""

import io
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from overread.core.statistics import wilson_interval

INK, FAINT, STEP = "#1f2933", "#d9dee5", "#8da2b8"
COLOURS = {
    "ACCEPT": "#2f8f6b",
    "REPAIRED": "#3a7cc4",
    "ESCALATE": "#cf4a3c",
    "PENDING": "#d9a021",
    "BLOCKER": "#cf4a3c",
    "MAJOR": "#e59a3c",
    "MINOR": "#a9b6c4",
    "yes": "#2f8f6b",
    "no": "#cf4a3c",
    "maybe": "#a9b6c4",
    "pending": "#d9a021",
}
WIDTH_INCHES = 5.4
LONGEST_LABEL = 28

_STYLE: Any = {
    "svg.fonttype": "none",  # text stays text, in the reader's own fonts
    "text.parse_math": False,
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": FAINT,
    "xtick.color": FAINT,
    "xtick.labelcolor": INK,
    "ytick.color": "none",
    "ytick.labelcolor": INK,
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
}


def bars(rows: Sequence[tuple[str, int, str]], legend: Sequence[str] = ()) -> Markup:
    """Rows of a label, a count, and the name of a colour."""
    with matplotlib.rc_context(_STYLE):
        axes = _sideways([label for label, _, _ in rows])
        counts = [count for _, count, _ in rows]
        drawn = axes.barh(range(len(rows)), counts, 0.68, color=[COLOURS.get(kind, STEP) for _, _, kind in rows])
        axes.bar_label(drawn, [f"{count:,}" for count in counts], padding=4)
        axes.set_xlim(0, 1.2 * max(counts) or 1)
        if legend:
            axes.legend(
                handles=[Patch(color=COLOURS[name], label=name) for name in legend], loc="lower right", fontsize=8
            )
        return _svg(axes)


def rates(groups: Sequence[Mapping[str, Any]]) -> Markup:
    """Each group's flagged share, with its 95% interval."""
    with matplotlib.rc_context(_STYLE):
        axes = _sideways([group["name"] for group in groups])
        intervals = [wilson_interval(group["flagged"], group["size"]) for group in groups]
        for place, (group, (low, high)) in enumerate(zip(groups, intervals, strict=True)):
            share = group["flagged"] / group["size"]
            axes.barh(place, share, 0.68, color=COLOURS["ESCALATE"], alpha=0.8)
            axes.plot([low, high], [place, place], color=INK, linewidth=1)
            label = f"{share:.1%} of {group['size']:,}"
            axes.annotate(label, (high, place), xytext=(5, 0), textcoords="offset points", va="center")
        axes.set_xlim(0, 1.6 * max(high for _, high in intervals))
        return _svg(axes)


def trend(runs: Sequence[Mapping[str, Any]], outcomes: Sequence[str]) -> Markup:
    with matplotlib.rc_context(_STYLE):
        axes = Figure((WIDTH_INCHES, 2.5), layout="constrained").subplots()
        for outcome in outcomes:
            shares = [run[outcome] / run["items"] for run in runs]
            axes.plot(
                shares, color=COLOURS[outcome], label=outcome, marker="o", markersize=3, linewidth=1.6, clip_on=False
            )

        def tick(place: float, _: object) -> str:
            run = runs[int(place)] if place in range(len(runs)) else None
            return f"{run['at']:%d %b}\nrun {run['run_id']}" if run else ""

        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.xaxis.set_major_formatter(FuncFormatter(tick))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(0)
        axes.grid(axis="y", color=FAINT, linewidth=0.6)
        axes.spines["left"].set_visible(False)
        axes.legend(ncols=len(outcomes), loc="lower left", bbox_to_anchor=(0, 1), fontsize=8, borderpad=0)
        return _svg(axes)


def _sideways(labels: Sequence[str]) -> Axes:
    axes = Figure((WIDTH_INCHES, 0.2 + 0.27 * len(labels)), layout="constrained").subplots()
    printable = (re.sub(r"[\x00-\x1f]", " ", label) for label in labels)
    short = [label if len(label) <= LONGEST_LABEL else label[: LONGEST_LABEL - 1] + "…" for label in printable]
    axes.set_yticks(range(len(labels)), short)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)
    return axes


def _svg(axes: Axes) -> Markup:
    """Matplotlib escapes the text. Its preamble and metadata name outside addresses, so they go."""
    figure, drawing = axes.get_figure(root=True), io.StringIO()
    assert figure is not None
    with warnings.catch_warnings(action="ignore"):  # about glyphs that its own font lacks, and the browser's has
        figure.savefig(
            drawing, format="svg", transparent=True, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    svg = drawing.getvalue()
    return Markup(re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg[svg.index("<svg") :], count=2))
