import os
import subprocess
import sys


def run_python(code, *arguments, **variables):
    """What some code, or the file at a path, prints in a fresh interpreter. A variable of None is unset."""
    environment = {name: value for name, value in (os.environ | variables).items() if value is not None}
    command = [sys.executable, *(["-c"] if isinstance(code, str) else []), code, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
