"""Diagrams of architectures."""

from matplotlib.figure import Figure

from nqkit.plots.style import WIDTH, look, styled


def nq_architecture() -> Figure:
    """The two towers of NQ-Net and the head that joins them."""
    learned, fixed = look("nq").color, "0.35"
    boxes = {
        "x": (0.3, 1.0, "$x$", None),
        "mean": (1.9, 1.7, "mean net", learned),
        "gaps": (1.9, 0.3, "gaps net", learned),
        "positive": (4.15, 0.3, "make positive\nELU + 1", fixed),
        "sum": (6.05, 0.3, "running\nsum", fixed),
        "centre": (7.65, 0.3, "subtract\nthe mean", fixed),
        "add": (7.65, 1.7, "add", fixed),
        "f": (9.4, 1.7, r"$f_1 \leq \dots \leq f_K$", None),
    }
    arrows = [
        ("x", "mean", ""),
        ("x", "gaps", ""),
        ("mean", "add", "$v$: one number, where the curves are"),
        ("gaps", "positive", "$g$"),
        ("positive", "sum", ""),
        ("sum", "centre", "$c$"),
        ("centre", "add", ""),
        ("add", "f", ""),
    ]
    with styled():
        figure = Figure(figsize=(WIDTH, 2.4))
        ax = figure.subplots()
        ax.set(xlim=(0, 10.4), ylim=(-0.65, 2.2))
        ax.set_axis_off()
        patches = {}
        for name, (x, y, text, colour) in boxes.items():
            fill = "#dcecf7" if colour == learned else "white"
            box = {"boxstyle": "round,pad=0.5", "fc": fill, "ec": colour or "none"}
            label = ax.text(x, y, text, ha="center", va="center", size=11.5, bbox=box)
            patches[name] = label.get_bbox_patch()
        for start, end, text in arrows:
            (x0, y0), (x1, y1) = boxes[start][:2], boxes[end][:2]
            style = {"arrowstyle": "-|>", "color": fixed, "patchA": patches[start]}
            ax.annotate("", (x1, y1), (x0, y0), arrowprops=style | {"patchB": patches[end]})
            ax.text((x0 + x1) / 2 - 0.05, y0 + 0.1, text, ha="center", size=11.5)
        ax.text(1.9, -0.5, "learned", ha="center", color=learned)
        ax.text(5.9, -0.5, "the head: fixed arithmetic, no weights", ha="center", color=fixed)
    return figure
