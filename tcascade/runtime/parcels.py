"""Keeping what a fit's tasks share on each Dask worker.

It travels as a worker plugin. Dask's memory manager would drop the copies of scattered data, and a plugin also
reaches the workers that join later.
"""

import asyncio
import pickle
import uuid
from threading import Lock
from typing import Any

import cloudpickle
from distributed import SchedulerPlugin, WorkerPlugin, get_worker

from tcascade.errors import TcascadeError
from tcascade.runtime import requirements

_opening = Lock()


class Parcel(WorkerPlugin):
    def __init__(self, content: bytes, needed: requirements.Needed) -> None:
        self.content, self.needed = content, needed

    def opened(self, where: str) -> Any:
        """Unpickled by the first task that needs it, so that a failure is that task's error."""
        with _opening:
            if not hasattr(self, "shared"):
                requirements.compare(self.needed, {where: requirements.survey()(self.needed)})
                self.shared, self.content = pickle.loads(self.content), b""
        return self.shared


class Sweeper(SchedulerPlugin):
    """Frees the parcel of a client that was killed before it could."""

    name, idempotent = "tcascade-sweeper", True

    def remove_client(self, scheduler: Any, client: str) -> None:
        names = [name for name in scheduler.worker_plugins if name.startswith(f"tcascade-{client}-")]
        self.sweeping = asyncio.gather(*(scheduler.unregister_worker_plugin(None, name) for name in names))


def send(client: Any, content: bytes, needed: requirements.Needed) -> str:
    """The name under which every worker will hold it."""
    name = f"tcascade-{client.id}-{uuid.uuid4().hex}"
    client.register_plugin(Sweeper())
    client.register_plugin(Parcel(content, needed), name=name)
    return name


def run(name: str, packed: bytes) -> bytes:
    worker = get_worker()
    if not isinstance(parcel := worker.plugins.get(name), Parcel):
        raise TcascadeError(f"the Dask worker {worker.address} did not receive the data; check its log")
    shared = parcel.opened(f"the worker {worker.address}")
    function, task = pickle.loads(packed)
    return bytes(cloudpickle.dumps(function(shared, task)))
