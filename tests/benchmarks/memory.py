"""Peak memory of ``quantile-tables --scale full``, without its hours of training. Linux only.

Memory does not grow with the epochs, so the largest cell trains for two. Its rows then stand in
for those of every cell, and the runner joins them and writes the report.
"""

import argparse
import resource
import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from nqkit import experiments
from nqkit.experiments.engine.attempt import Task, attempt
from nqkit.experiments.engine.folder import RunFolder
from nqkit.experiments.quantiles import tables
from nqkit.quantiles import protocol_settings

NAME = "quantile-tables"


def report(stage):
    gpu = f", GPU {torch.cuda.max_memory_allocated() / 1e9:.2f} GB" * torch.cuda.is_initialized()
    print(f"{stage}: RAM {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB{gpu}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="cpu")
device = parser.parse_args().device
tables.protocol_settings = lambda *key: replace(protocol_settings(*key), max_epochs=2)
full = tables.EXPERIMENT.full
cells = tables.cells(full)
largest = {"protocol": "authors", "n": 2048, "dataset": "additive", "method": "dqr"}
report("After imports")
cell = largest | {"replications": (0, 100)}
with tempfile.TemporaryDirectory() as scratch:
    record = attempt(Task(NAME, full, cell, Path(scratch), None), device).record
report("After the largest cell")
with tempfile.TemporaryDirectory() as out:
    folder = RunFolder(Path(out), NAME, full)
    with folder.owned():
        for cell in cells:
            rows = len(record["columns"]["value"])
            labels = {key: [cell[key]] * rows for key in largest if cell[key] != "dqr"}
            folder.save(cell, record | {"columns": record["columns"] | labels})
    table = experiments.run(NAME, "full", out, device=device, progress=False)
report(f"After joining {len(table):,} rows")
