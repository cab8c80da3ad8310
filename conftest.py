"""Settings for every test and every notebook that pytest runs."""

import os

import pytest


def pytest_configure(config):
    if config.getoption("numprocesses", None):
        # Workers and their kernels inherit this. With a thread per core each, they would crawl.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    if os.environ.get("NQKIT_SCALE") == "full":
        config.option.nbval_cell_timeout = 24 * 3600


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("PyTorch finds no CUDA device")


@pytest.fixture(scope="session")
def unavailable():
    """Skip a test that lacks a program or data. CI provides them all, so there it fails."""
    return pytest.fail if os.environ.get("NQKIT_NO_SKIPS") else pytest.skip
