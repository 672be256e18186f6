"""Starts trawl's reporter in each Python process of a trial, after the sitecustomize that this one hides.

Any interpreter may inherit the path, so this file keeps to syntax that Python 2 accepts.
"""

import os
import sys

_this_module = sys.modules.pop("sitecustomize")
_folder = os.path.dirname(os.path.abspath(__file__))
_places = [(_at, _entry) for _at, _entry in enumerate(sys.path) if os.path.abspath(_entry) == _folder]
sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _folder]
try:
    __import__("sitecustomize")
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this_module)
    for _at, _entry in _places:
        sys.path.insert(_at, _entry)
    _is_wanted = "TRAWL_PROTOCOL" in os.environ or '"measure"' in os.environ.get("TRAWL_REPORTER", "")
    if _is_wanted and sys.version_info >= (3, 8):
        _cold_process = None
        if "TRAWL_WARM" in os.environ:
            import trawl_warm

            _cold_process = trawl_warm.hand_over()
        import trawl.boot

        trawl.boot.start()
        if _cold_process is not None:
            import trawl.startup.imports

            trawl.startup.imports.record(_cold_process)
