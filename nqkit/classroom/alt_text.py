"""Keeping the pictures' alt text, which myst-nb and nbconvert drop from image outputs."""

from html import escape
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from nqkit.widgets.base import STILL_NOTE

_PNG = "image/png"


def read_with_alt_text(path: Path) -> NotebookNode:
    """The notebook, with each described picture as an HTML output."""
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            marks = output.get("metadata", {}).get(_PNG, {})
            if "alt" in marks:
                source = f"data:{_PNG};base64,{output.data[_PNG].strip()}"
                attributes = {"src": source, "style": "max-width: 100%; height: auto", **marks}
                text = " ".join(f'{key}="{escape(str(v))}"' for key, v in attributes.items())
                note = f"<p><em>This is a widget. {STILL_NOTE}</em></p>"
                output.data = {"text/html": f"<img {text}>" + note * (STILL_NOTE in marks["alt"])}
    return notebook
