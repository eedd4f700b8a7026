"""Records in a seeded random order, kept on disk so that memory does not grow with their size."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

from exobeam import storage
from exobeam.transforms.records.example import keep_features


class ShuffledRecords:
    """Records that are copied to a scratch file, and read back in the order of their seeded hashes.

    The order depends only on the records' bytes and the seed, and not on the shards that they came in.

    Args:
        records: serialized tf.Examples.
        path: the local scratch file.
        seed: the seed of the hash.
        share: the share of the records to keep. At least one is kept, if there are any.
        features: the features to keep in each record; None keeps all.
    """

    def __init__(
        self, records: Iterable[bytes], path: str, seed: int, share: float, features: Sequence[str] | None
    ) -> None:
        self._path = path
        places = []
        with storage.writing(path), open(path, "wb") as file:
            for record in records:
                key = hashlib.blake2b(record, digest_size=8, salt=seed.to_bytes(8)).digest()
                kept = record if features is None else keep_features(record, features)
                offset = file.tell()
                size = file.write(kept)
                places.append((key, offset, size))
        sample_size = max(round(share * len(places)), 1)
        self._places = sorted(places)[:sample_size]

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[bytes]:
        return self.at(range(len(self)))

    def sizes(self) -> list[int]:
        return [size for _, _, size in self._places]

    def at(self, indices: Iterable[int]) -> Iterator[bytes]:
        """Yield the records at these places in the order."""
        with open(self._path, "rb") as file:
            for index in indices:
                _, offset, size = self._places[index]
                file.seek(offset)
                yield file.read(size)
