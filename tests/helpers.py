import os
import subprocess
import sys
import textwrap
from pathlib import Path

import keras

ROOT = Path(__file__).parents[1]
BACKEND = keras.backend.backend()
to_numpy = keras.ops.convert_to_numpy


def run_python(code, *args, cwd=None, **environment):
    """Run `code` in a new process, and return what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, args)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | environment)
    assert result.returncode == 0, result.stderr[-4000:]
    return result.stdout
