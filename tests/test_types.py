"""Dequantization against the gguf package, on enough blocks to reach every codebook entry."""

import os
import runpy
import subprocess

from support.program import ROOT


def test_every_type_dequantizes_exactly(tmp_path):
    path = tmp_path / "types.gguf"
    runpy.run_path(str(ROOT / "tests/fixtures/types/make_types.py"))["write"](path, 1 << 19)
    command = [ROOT / "build/src/formats/formats_test", "--gtest_filter=Convert.EveryType*"]
    done = subprocess.run(
        command, env=os.environ | {"HEARTH_TYPES_FILE": str(path)}, capture_output=True, check=False
    )
    assert done.returncode == 0
    assert b"[  PASSED  ] 1 test" in done.stdout
