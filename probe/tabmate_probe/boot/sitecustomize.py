"""`tabmate trace` puts this folder on PYTHONPATH, so Python runs this file before the app.

Any Python that the command starts will read it, so it keeps to what even Python 2 can parse.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))

if sys.version_info < (3, 10):
    sys.stderr.write("tabmate: " + sys.executable + " is not traced. Run the app with Python 3.10 or later.\n")
else:
    __import__("tabmate_boot").start()

# The app, or the system, may have a file of this name too.
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = _this
