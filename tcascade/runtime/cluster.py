"""Running a fit's chains or shards on Dask workers."""

import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from pickle import loads
from typing import Any

from tcascade.errors import InputError, TcascadeError
from tcascade.progress import log
from tcascade.runtime.pool import Pool

CONNECT, WORKERS, POLL = 3, 60, 5  # seconds to wait for the scheduler, for a worker, and between looks


class Cluster(Pool):
    """`shared` goes to each worker once. Dask runs a lost worker's tasks again, to the same result."""

    shares_memory = False

    def __init__(self, address: str) -> None:
        super().__init__()
        try:
            from distributed import Client
            from distributed.comm import resolve_address
        except ImportError:
            raise InputError(
                '--cluster needs Dask: in the project folder, pip install ".[cluster]"'
            ) from None
        try:
            resolve_address(address)  # a client that fails on a malformed address cannot clean up
            self.client = Client(address, timeout=CONNECT, set_as_default=False)
        except OSError, ValueError:
            raise InputError(
                f"no Dask scheduler answers at {address}; start one with `dask scheduler`"
            ) from None
        self._shared: Any = None
        self._name: str | None = None  # under which the workers hold it

    def map[T](self, function: Callable[[Any, Any], T], shared: Any, tasks: Sequence[Any]) -> Iterator[T]:
        from tcascade.runtime import parcels, requirements

        # Dask sees only bytes, so the scheduler needs no plugin, and a task that runs again starts afresh.
        modules: set[str] = set()
        packed = [requirements.pickled((function, task), modules) for task in tasks]
        fresh = self._name is None or shared is not self._shared
        parcel = requirements.pickled(shared, modules) if fresh else b""
        self._wait_for_a_worker()
        needed = requirements.check(self.client, modules)
        if fresh:
            self._withdraw()
            self._shared, self._name = shared, parcels.send(self.client, parcel, needed)
        run = uuid.uuid4().hex
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Sending large graph"
            )  # a chain's state goes to one worker, once
            futures = [
                self.client.submit(parcels.run, self._name, task, key=f"tcascade-{run}-{at}", priority=-at)
                for at, task in enumerate(packed)
            ]
        try:
            while futures:
                yield self._result(futures.pop(0))
        finally:
            futures.clear()  # Dask drops the tasks that nobody holds

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        while not future.done():
            try:
                future.exception(timeout=POLL)
            except TimeoutError:
                self._wait_for_a_worker()
            except CancelledError:
                break
        if future.cancelled():
            raise TcascadeError("the Dask scheduler went away, or cancelled the fit; check its log")
        try:
            return loads(future.result())
        except KilledWorker:
            raise TcascadeError(
                "Dask workers keep dying on the same task; check their memory and logs"
            ) from None

    def _wait_for_a_worker(self) -> None:
        try:
            if not self.client.nthreads():
                log.info("Waiting for a Dask worker")
                self.client.wait_for_workers(1, timeout=WORKERS)
        except TimeoutError:
            raise TcascadeError(
                "the Dask scheduler has no workers; start some with `dask worker ADDRESS`"
            ) from None

    def _withdraw(self) -> None:
        name, self._name, self._shared = self._name, None, None
        if name is not None and self.client.status == "running":
            with suppress(OSError, ValueError):  # the scheduler has gone, or has let go of it already
                self.client.unregister_worker_plugin(name)

    def close(self) -> None:
        try:
            self._withdraw()
        finally:
            self.client.close()
