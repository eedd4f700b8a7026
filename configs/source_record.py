"""What a dataset or a model records of a plug-in."""

from pydantic import BaseModel


class SourceRecord(BaseModel, frozen=True):
    """What a dataset or a model records of the source code behind a `module:name`, or of a WaveNet.

    Attributes:
        sha256: the hash of the module's source, and of the user's other modules that it imports.
        folder: the folder in which the module was found; empty for a WaveNet.
    """

    sha256: str
    folder: str
