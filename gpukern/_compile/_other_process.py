"""An unoptimised compile, where this process cannot have a copy of NVRTC for it.

See csrc/cuda/compiler.h. The copy needs /proc, memfd_create and a large enough `ulimit -f`.
"""

import pickle
import subprocess
import sys
from typing import Any

from gpukern import _libraries
from gpukern._errors import CompileError

_PROGRAM = """
import pickle, sys
sys.path[:], library, request = pickle.load(sys.stdin.buffer)
from gpukern import _core
_core.load_compiler(library)
pickle.dump(_core.compile(*request, False), sys.stdout.buffer)
"""


def compile_there(request: tuple[Any, ...]) -> Any:
    """As `_core.compile`, without its last argument."""
    folders = [str(_libraries.PACKAGE.parent), *map(str, sys.path)]
    try:
        child = subprocess.run(
            [sys.executable or "", "-B", "-P", "-c", _PROGRAM],
            input=pickle.dumps((folders, _libraries.compiler().path, request)),
            capture_output=True,
            start_new_session=True,  # Ctrl-C is for this process to act on.
        )
        if child.returncode == 0:
            return pickle.loads(child.stdout)
        cause = f"it ended with status {child.returncode}\n{child.stderr.decode(errors='replace')}"
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        cause = str(error)
    raise CompileError(
        "a compile with -G needs a copy of NVRTC in memory, for which /proc, memfd_create or "
        f"`ulimit -f` falls short here, or else another Python process, which failed: {cause}"
    )
