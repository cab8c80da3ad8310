"""A stored lecture as a deck of slides."""

from pathlib import Path

import nbformat
from nbconvert import SlidesExporter
from traitlets.config import Config

from nqkit.classroom.alt_text import read_with_alt_text


def as_slides(lecture: Path) -> str:
    """One slide for each text or picture, and one column of slides for each section.

    Code is shown only for the examples by hand, which are the cells whose output nbval compares.
    """
    notebook = read_with_alt_text(lecture)
    cells = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            for part in filter(str.strip, cell.source.replace("\n##", "\n\0##").split("\0")):
                kind = "slide" if part.startswith(("# ", "## ")) else "subslide"
                marks = {"slideshow": {"slide_type": kind}}
                cells.append(nbformat.v4.new_markdown_cell(part, metadata=marks))
        elif cell.outputs:
            cell.metadata["slideshow"] = {"slide_type": "subslide"}
            if "nbval-check-output" not in cell.metadata.get("tags", []):
                cell.metadata["tags"] = ["picture-only"]
            cells.append(cell)
    notebook.cells = cells
    hidden = {"TagRemovePreprocessor": {"enabled": True, "remove_input_tags": ["picture-only"]}}
    exporter = SlidesExporter(
        config=Config(hidden),
        reveal_scroll=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
    )
    return exporter.from_notebook_node(notebook, {"metadata": {"name": lecture.stem}})[0]
