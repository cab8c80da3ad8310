"""However a run is spread out or cut short, it ends with the table of a plain run."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch

from nqkit.experiments.engine import workers

_plain = []


@pytest.fixture
def plain_table(tiny, spawn, cli, tmp_path):
    if not _plain:
        cli(*tiny, "--out", tmp_path / "plain")
        _plain.append((tmp_path / "plain/results.csv").read_bytes())
    return _plain[0]


def test_a_killed_run_resumes_and_a_second_one_is_turned_away(
    tiny, spawn, wait_for, cli, refusal, plain_table, tmp_path
):
    out = tmp_path / "run é"
    (tmp_path / "hold").touch()
    first = spawn("nqkit", *tiny, "--out", out)
    wait_for(lambda: list(tmp_path.glob("waiting-*")))
    assert "Another run is using" in refusal(*tiny, "--out", out)
    first.kill()
    first.wait()
    kept, damaged = out.glob("cells/*.json")
    written = kept.stat().st_mtime_ns
    # What a kill in the middle of a write leaves behind, and what a failing disk might.
    (out / "cells/.0123.part").write_text('{"colu')
    damaged.write_bytes(damaged.read_bytes()[:50])
    (tmp_path / "hold").unlink()

    cli(*tiny, "--out", out)
    assert (out / "results.csv").read_bytes() == plain_table
    assert kept.stat().st_mtime_ns == written


def test_two_jobs(tiny, spawn, wait_for, plain_table, tmp_path):
    (tmp_path / "hold").touch()
    run = spawn("nqkit", *tiny, "--jobs=2", "--out", tmp_path / "run")
    wait_for(lambda: len(list(tmp_path.glob("waiting-*"))) == 2)
    (tmp_path / "hold").unlink()
    assert run.wait() == 0
    assert (tmp_path / "run/results.csv").read_bytes() == plain_table


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=str)
def test_no_worker_outlives_its_parent(tiny, spawn, wait_for, tmp_path, sent):
    (tmp_path / "hold").touch()
    # Under nohup, the run would inherit our deafness to SIGHUP.
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    run = spawn("nqkit", *tiny, "--jobs=2", "--out", tmp_path / "run")
    signal.signal(signal.SIGHUP, before)
    wait_for(lambda: len(list(tmp_path.glob("waiting-*"))) == 2)
    children = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(sent)

    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    # The two that wait would do so for ever.
    assert len(children) >= 2
    wait_for(lambda: not any(map(alive, children)))


def test_a_worker_that_dies_costs_its_own_cell_alone(tiny, spawn, wait_for, tmp_path):
    (tmp_path / "hold").touch()
    run = spawn("nqkit", *tiny, "--jobs=2", "--out", tmp_path / "run")
    wait_for(lambda: len(list(tmp_path.glob("waiting-*"))) == 2)
    psutil.Process(int(next(tmp_path.glob("waiting-*")).name.split("-")[1])).kill()
    (tmp_path / "hold").unlink()
    assert run.wait() == 1
    assert len(list(tmp_path.glob("run/cells/*.json"))) == 5
    assert "A worker died" in (tmp_path / "run/failures.txt").read_text()


def test_workers_take_the_gpus_in_turn_and_do_not_outnumber_the_cores(monkeypatch):
    monkeypatch.setattr(workers, "cpu_count", lambda: 4)
    assert workers.worker_devices("cpu", 1000) == ["cpu"] * 4
    monkeypatch.setattr(workers, "choose_device", torch.device)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    assert workers.worker_devices("cuda", 9) == ["cuda:0", "cuda:1", "cuda:2", "cuda:0"]
    assert workers.worker_devices("cuda:1", 2) == ["cuda:1"] * 2


def test_a_worker_starts_only_for_a_cell(monkeypatch):
    class Pool(ThreadPoolExecutor):
        def __init__(self, *_, **options):
            started.append(options["env"])
            super().__init__(1)

        def shutdown(self, kill_workers):
            super().shutdown()

    started = []
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(workers, "cpu_count", lambda: 8)
    monkeypatch.setattr(workers.loky, "ProcessPoolExecutor", Pool)
    monkeypatch.setattr(workers, "attempt", lambda task, device: device)
    assert list(workers.locally(["only"], ["a", "b", "c", "d"])) == [("only", "a")]
    assert started == [{"OMP_NUM_THREADS": "2"}]


def test_a_full_disk_gets_one_line_and_the_run_resumes(tiny, cli, plain_table, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    script = f"from nqkit.cli import main; {limit}; main()"
    command = [sys.executable, "-B", "-c", script, *tiny, "--out", tmp_path / "run"]
    done = subprocess.run(command, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert f"Cannot write to {tmp_path / 'run'}: File too large" in line and "resumes" in line
    cli(*tiny, "--out", tmp_path / "run")
    assert (tmp_path / "run/results.csv").read_bytes() == plain_table


def test_dask_with_a_worker_killed_in_the_middle_of_a_cell(
    tiny, spawn, wait_for, free_port, plain_table, tmp_path
):
    address, loopback = f"tcp://127.0.0.1:{free_port}", ["--host=127.0.0.1", "--no-dashboard"]
    quiet = [*loopback, "--dashboard-address=127.0.0.1:0"]
    spawn("dask", "scheduler", f"--port={free_port}", f"--scheduler-file={tmp_path}/up", *quiet)
    pool = [
        spawn("dask", "worker", address, "--nthreads=1", "--no-nanny", *quiet) for _ in range(2)
    ]
    wait_for((tmp_path / "up").exists)
    with workers.connect(address) as client:
        client.wait_for_workers(2, timeout=180)
    (tmp_path / "hold").touch()
    run = spawn("nqkit", *tiny, "--scheduler", address, "--out", tmp_path / "run")
    busy = wait_for(lambda: [w for w in pool if (tmp_path / f"waiting-{w.pid}").exists()])
    busy[0].kill()
    (tmp_path / "hold").unlink()
    assert run.wait(180) == 0
    assert (tmp_path / "run/results.csv").read_bytes() == plain_table
