"""Running the command as a user would."""

import os
import subprocess
import sys

from tests.support.programs import skip_if_quick

COMMAND = [sys.executable, "-m", "markov_rca"]


def markov_rca(*words, env=None, cwd=None):
    skip_if_quick()
    return subprocess.run(
        [*COMMAND, *map(str, words)],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        check=False,
    )
