"""Files as instruments and people save them, turned into rows of samples in bounded memory."""

from minortrack_app.readers.options import ReadError, ReadOptions
from minortrack_app.readers.recording import Batch, Recording

__all__ = ["Batch", "ReadError", "ReadOptions", "Recording"]
