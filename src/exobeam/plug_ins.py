"""What a user's own views, scalars and products are written against. See docs/plug-ins.md."""

from exobeam.configs.products import FitsFile, Product
from exobeam.transforms.processing.folded_event import FoldedEvent

__all__ = ["FitsFile", "FoldedEvent", "Product"]
