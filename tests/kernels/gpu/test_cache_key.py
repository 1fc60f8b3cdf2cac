import shutil
import subprocess
import sys
from pathlib import Path

import lstmbench


def test_editing_only_a_helpers_file_changes_the_kernels_key(tmp_path):
    shutil.copytree(Path(lstmbench.__file__).parent, tmp_path / "lstmbench")
    code = "from lstmbench.kernels.gpu.forward import forward_kernel; print(forward_kernel.cache_key)"

    def key():
        return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path)

    before = key()
    helper = tmp_path / "lstmbench/kernels/gpu/mailbox.py"
    helper.write_text(helper.read_text().replace("polls += 1", "polls += 10"))
    assert key() != before
