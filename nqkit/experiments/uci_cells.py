"""What the experiments on regression tables share: their datasets, splits and cells."""

from nqkit.data.uci import UCI_TABLES, UCITable, load_uci
from nqkit.experiments.engine.experiment import Cell, method_cells
from nqkit.experiments.engine.settings import MAX_REPLICATIONS
from nqkit.experiments.table_datasets import OnTables

OVERLAP = 1 / 9  # A split tests on 10% of the rows, and trains on 90%.


def load_table(settings: OnTables, dataset: str) -> UCITable:
    """A user's table is split by the rule of the standard splits, as often as is asked."""
    if not settings.is_own(dataset):
        return load_uci(dataset)
    own = settings.own_table(dataset)
    return UCITable(own.X, own.y, MAX_REPLICATIONS)


def split_cells(settings: OnTables) -> list[Cell]:
    """One cell per table, method and batch of the splits that the table has."""
    cells = []
    for cell in method_cells(settings):
        start, stop = cell["replications"]
        splits = UCI_TABLES[cell["dataset"]][1] if cell["dataset"] in UCI_TABLES else stop
        if start < splits:
            cells.append(cell | {"replications": (start, min(stop, splits))})
    return cells


def fetch_tables(settings: OnTables) -> None:
    """Download or read now, so that a bad file is one error and not one per cell."""
    for dataset in settings.datasets:
        load_table(settings, dataset)
