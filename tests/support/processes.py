import os
import subprocess
import sys


def run_python(code, **variables):
    """What some code prints in a fresh interpreter. A variable of None is unset."""
    environment = {name: value for name, value in (os.environ | variables).items() if value is not None}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
