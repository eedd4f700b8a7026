"""The classes that users need to write their own views, scalars, light-curve products and vetting tests.

docs/how-to/plug-ins.md has examples.
"""

from exobeam.configs.products import FitsFile, Product
from exobeam.transforms.features.folded_event import FoldedEvent
from exobeam.transforms.measure.evidence import Evidence

__all__ = ["Evidence", "FitsFile", "FoldedEvent", "Product"]
