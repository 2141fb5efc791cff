"""Files as instruments and people save them, turned into samples: cells, layout, then channels."""

from minortrack_app.readers.options import NoDataError, ReadError, ReadOptions
from minortrack_app.readers.recording import Batch, Recording

__all__ = ["Batch", "NoDataError", "ReadError", "ReadOptions", "Recording"]
