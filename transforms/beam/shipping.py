"""Carries what was worked out while a pipeline was built to its workers."""

import pickle
import uuid
import zlib
from collections.abc import Iterable
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PBegin

from exobeam import storage
from exobeam.transforms.beam.runners import runs_in_this_process

# A cluster refuses a graph of more than about 10 MB.
_MAX_BYTES_IN_GRAPH = 2**20


class Ship(beam.PTransform):
    """Starts a chain with some Python objects, which may be too large for a cluster's job graph.

    Large ones travel as files in the folder `scratch`, if there is one. The files are written when the
    pipeline is handed to its runner, so that building it changes nothing on disk.
    """

    def __init__(self, values: Iterable[Any], scratch: str | None) -> None:
        super().__init__()
        self._packed = [zlib.compress(pickle.dumps(value), 1) for value in values]
        self._scratch = scratch
        self._files: dict[str, bytes] = {}

    def expand(self, start: PBegin) -> beam.PCollection:
        is_local = runs_in_this_process(start.pipeline)
        if self._scratch and not is_local and sum(map(len, self._packed)) > _MAX_BYTES_IN_GRAPH:
            folder = storage.join(storage.canonical(self._scratch), f"tasks-{uuid.uuid4().hex[:12]}")
            self._files = {storage.join(folder, str(index)): data for index, data in enumerate(self._packed)}
        parcels = beam.Create(
            [*self._files] or self._packed, reshuffle=not is_local and len(self._packed) > 1
        )
        return start | parcels | "Unpack" >> beam.Map(_unpack)

    def to_runner_api_parameter(self, context: Any) -> Any:
        for path, data in self._files.items():
            storage.write_bytes(path, data)
        return super().to_runner_api_parameter(context)


def _unpack(parcel: bytes | str) -> Any:
    return pickle.loads(zlib.decompress(parcel if isinstance(parcel, bytes) else storage.read_bytes(parcel)))
