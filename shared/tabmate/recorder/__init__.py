"""What becomes of analysed traces: they are stored, counted into problems and routes, and reported to a session."""

from tabmate.recorder.batch import TraceBatch
from tabmate.recorder.late import LateDelivery
from tabmate.recorder.recorder import Recorded, Recorder

__all__ = ["LateDelivery", "Recorded", "Recorder", "TraceBatch"]
