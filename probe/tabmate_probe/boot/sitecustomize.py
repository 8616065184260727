"""`tabmate trace` puts this folder on PYTHONPATH, so Python runs this file before the app.

Any Python that the command starts will read it, so it keeps to what even Python 2 can parse.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


def _start_probe():
    import importlib.util

    # The folder that holds the package may hold all of Tabmate's libraries too, so it stays off the path.
    spec = importlib.util.spec_from_file_location("tabmate_probe", os.path.join(_HERE, os.pardir, "__init__.py"))
    spec.submodule_search_locations = [os.path.dirname(_HERE)]
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])

    from tabmate_probe.auto.start import start

    start()


def _run_hidden_sitecustomize():
    """The app, or the system, may have a file of this name too."""
    this = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # noqa: F401
    except ImportError:
        sys.modules["sitecustomize"] = this


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
if sys.version_info < (3, 10):
    sys.stderr.write("tabmate: " + sys.executable + " is not traced. Run the app with Python 3.10 or later.\n")
else:
    try:
        _start_probe()
    except Exception as error:
        sys.stderr.write("tabmate: tracing could not start (" + repr(error) + "). The app goes on without it.\n")
_run_hidden_sitecustomize()
