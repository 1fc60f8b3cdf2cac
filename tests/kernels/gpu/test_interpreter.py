import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("file", ["test_plans_match_float64.py", "test_safety.py"])
def test_kernels_in_tritons_interpreter(file):
    # Triton reads the variable when it is imported, so this takes a process of its own.
    command = [sys.executable, "-m", "pytest", "-q", str(Path(__file__).with_name(file))]
    result = subprocess.run(
        command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
    assert " passed" in result.stdout
    assert " skipped" not in result.stdout
