"""The kernels of the other processor architecture, and the separation of this one's."""

import platform
import subprocess

import pytest

from support.program import ROOT


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def test_no_code_is_shared_between_instruction_sets():
    """The linker keeps one copy of a weak symbol, which could be one that the processor cannot run."""
    objects = [path for path in ROOT.glob("build/src/cpu/kernels/**/*.o") if "portable" not in path.name]
    assert objects
    for path in objects:
        symbols = run("nm", "--defined-only", "--extern-only", "--demangle", path).splitlines()
        assert [line for line in symbols if not line.endswith("Kernels")] == []


@pytest.mark.full
def test_the_other_architecture_under_qemu():
    other, fastest = ("aarch64", "neon") if platform.machine() == "x86_64" else ("x86_64", "avx2")
    build = ROOT / f"build-{other}"
    run(
        *("cmake", "-G", "Ninja", "-S", ROOT / "tests/cross", "-B", build, "-DCMAKE_CXX_FLAGS=-O2"),
        *("-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_SYSTEM_PROCESSOR={other}"),
        *(f"-DCMAKE_C_COMPILER={other}-linux-gnu-gcc", f"-DCMAKE_CXX_COMPILER={other}-linux-gnu-g++"),
    )
    run("cmake", "--build", build, "--target", "cpu_test", "engine_test")
    for program in ("cpu/cpu_test", "engine/engine_test"):
        assert f"/{fastest}" in run(f"qemu-{other}", "-cpu", "max", build / program)
