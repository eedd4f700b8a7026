"""What a user's own views, scalars, products and vetting tests are written against. See docs/plug-ins.md."""

from exobeam.configs.products import FitsFile, Product
from exobeam.transforms.processing.folded_event import FoldedEvent
from exobeam.transforms.vetting.evidence import Evidence

__all__ = ["Evidence", "FitsFile", "FoldedEvent", "Product"]
