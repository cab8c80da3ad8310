"""Seconds for Run All in each lecture and solution, with the kernel's start. Run by hand."""

import time

import nbformat
from nbclient import NotebookClient

from nqkit.classroom.locate import course_root

for folder in ("lectures", "exercises/solutions"):
    for file in sorted((course_root() / folder).glob("*.ipynb")):
        notebook, start = nbformat.read(file, 4), time.perf_counter()
        NotebookClient(notebook).execute()
        print(f"{folder}/{file.name}: {time.perf_counter() - start:.0f} s", flush=True)
