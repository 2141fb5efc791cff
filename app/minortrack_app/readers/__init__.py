"""Files as instruments and people save them, turned into rows of samples in bounded memory."""

from minortrack_app.readers.batch import Batch
from minortrack_app.readers.options import NoDataError, ReadError, ReadOptions
from minortrack_app.readers.recording import Recording

__all__ = ["Batch", "NoDataError", "ReadError", "ReadOptions", "Recording"]
