"""Showing figures in a notebook."""

import base64

from matplotlib.figure import Figure

from nqkit.plots.style import to_png


def show(figure: Figure, alt: str) -> None:
    """Display a figure once, with a description for readers who cannot see it."""
    from IPython.display import display
    from matplotlib import pyplot

    pyplot.close(figure)
    data = {"image/png": base64.b64encode(to_png(figure)).decode(), "text/plain": alt}
    metadata = {"image/png": {"alt": alt, "width": round(100 * figure.get_figwidth())}}
    display(data, metadata=metadata, raw=True)
