"""Runs programs in forks of one process, so that each test does not import PyTorch again.

Reads a request on each line, and answers with the child's process id and then its exit status.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import sys
import tempfile
import warnings


def run_as_a_new_interpreter_would(request):
    os.setsid()
    os.chdir(request["folder"])
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.environ.clear()
    os.environ.update(request["environment"])
    tempfile.tempdir = None
    atexit._clear()
    sys.argv = request["arguments"]
    sys.path[:1] = [os.path.dirname(sys.argv[0]), *os.environ["PYTHONPATH"].split(":")]
    sys.modules.pop("sitecustomize", None)
    status = 0
    try:
        importlib.import_module("sitecustomize")
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as leaving:
        status = leaving.code or 0
        if not isinstance(status, int):
            print(status, file=sys.stderr)
            status = 1
    except BaseException:
        sys.excepthook(*sys.exc_info())
        status = 1
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(status)


def main():
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    warnings.filterwarnings("ignore", ".*use of fork.*")
    for line in sys.stdin:
        request = json.loads(line)
        for module in request["preload"]:
            importlib.import_module(module)
        # Otherwise each child's first collection would copy all of the parent's memory.
        gc.freeze()
        child = os.fork()
        if child == 0:
            answers.close()
            run_as_a_new_interpreter_would(request)
        print(child, file=answers)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=answers)


main()
