"""Records in a seeded random order, kept on disk so that memory does not grow with their size."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

from exobeam import storage
from exobeam.transforms.records.example import keep_features


class Shuffled:
    """The order follows from the records' bytes, not from the shards that they came in."""

    def __init__(
        self, records: Iterable[bytes], path: str, seed: int, share: float, features: Sequence[str] | None
    ) -> None:
        self._path, places = path, []
        with storage.writing(path), open(path, "wb") as file:
            for record in records:
                key = hashlib.blake2b(record, digest_size=8, salt=seed.to_bytes(8)).digest()
                kept = record if features is None else keep_features(record, features)
                places.append((key, file.tell(), file.write(kept)))
        self._places = sorted(places)[: max(round(share * len(places)), 1)]

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[bytes]:
        return self.part(0, 1)

    def part(self, index: int, count: int) -> Iterator[bytes]:
        """Every `count`th record, from `index`."""
        with open(self._path, "rb") as file:
            for _, offset, size in self._places[index::count]:
                file.seek(offset)
                yield file.read(size)
