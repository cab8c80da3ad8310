"""Running cells: in this process, on local processes, or on a Dask cluster.

Workers compute, and write nothing but checkpoints and their progress. The run folder's owner
writes the rest.
"""

import asyncio
import os
import sys
import threading
import time
import traceback
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

import psutil
import torch
from joblib import cpu_count
from joblib.externals import loky

from nqkit.core import choose_device
from nqkit.errors import UserError, import_extra
from nqkit.experiments.engine.attempt import Outcome, Task, attempt

SCHEDULER_TIMEOUT_SECONDS = 5
Outcomes = Generator[tuple[Task, Outcome], None, None]


def worker_devices(device: str, jobs: int) -> list[str]:
    """One device a worker. They take the GPUs in turn, and do not outnumber the cores."""
    chosen = choose_device(device)
    devices = [str(chosen)]
    if chosen.type == "cuda" and chosen.index is None:
        devices = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    count = min(jobs, max(cpu_count(), len(devices)))
    return [str(chosen)] if count <= 1 else [devices[i % len(devices)] for i in range(count)]


def locally(tasks: Sequence[Task], devices: list[str]) -> Outcomes:
    """Yield outcomes as they finish. Workers share the cores out, unless OMP_NUM_THREADS is set.

    A worker starts only when there is a cell for it. Its share of the cores is the same however
    few cells are left, so that a resumed run has the digits of an unbroken one.
    """
    if len(devices) == 1:
        yield from ((task, attempt(task, devices[0])) for task in tasks)
        return
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, cpu_count() // len(devices)))
    options = {"env": {"OMP_NUM_THREADS": threads}, "initargs": (os.getpid(),)}
    # A pool each, so that a worker keeps its device, and one that dies costs only its own cell.
    pools: dict[int, Any] = {}
    waiting, idle = list(reversed(tasks)), list(reversed(range(len(devices))))
    busy: dict[Future[Outcome], tuple[int, Task]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                worker, task = idle.pop(), waiting.pop()
                if worker not in pools:
                    pools[worker] = loky.ProcessPoolExecutor(1, initializer=_follow, **options)
                busy[pools[worker].submit(attempt, task, devices[worker])] = worker, task
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                worker, task = busy.pop(future)
                idle.append(worker)
                if isinstance(future.exception(), loky.BrokenProcessPool):
                    pools.pop(worker).shutdown(kill_workers=True)
                yield task, _outcome(future)
    finally:
        for pool in pools.values():
            pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """End this worker when its parent ends, even if that was killed with no time to say so."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _outcome(future: Any) -> Outcome:
    try:
        return future.result()
    except Exception as error:
        died = type(error).__name__ in ("TerminatedWorkerError", "KilledWorker")
        advice = "A worker died, perhaps out of memory: use fewer jobs." * died
        return Outcome(error=traceback.format_exc() + advice)


def connect(scheduler: str) -> Any:
    """Return a client of the Dask scheduler at that address."""
    dask = import_extra("distributed", "cluster", "A scheduler")

    # The client's own timeout does not cover the handshake, so a port that accepts and then
    # stays silent would hang it for good.
    async def shake_hands() -> None:
        async with asyncio.timeout(SCHEDULER_TIMEOUT_SECONDS):
            arguments = dask.Security().get_connection_args("client")
            line = await dask.comm.connect(scheduler, **arguments)
            await line.close()

    try:
        with ThreadPoolExecutor(1) as thread:  # A notebook's own event loop is already running.
            thread.submit(asyncio.run, shake_hands()).result()
        return dask.Client(scheduler, timeout=SCHEDULER_TIMEOUT_SECONDS, set_as_default=False)
    except Exception as error:
        raise UserError(
            f"No Dask scheduler answers at {scheduler!r}. Start one with `dask scheduler`, "
            "and pass the address that it prints, such as tcp://127.0.0.1:8786."
        ) from error


def on_cluster(tasks: Sequence[Task], device: str, client: Any) -> Outcomes:
    """Yield outcomes as they finish. Dask hands a dead worker's cell to another."""
    from distributed import as_completed

    if not client.nthreads():
        print("The scheduler has no worker yet; waiting for one.", file=sys.stderr)
    futures = {client.submit(attempt, task, device, pure=False): task for task in tasks}
    for future in as_completed(futures, loop=client.loop):
        outcome = _outcome(future)
        future.release()
        yield futures[future], outcome
