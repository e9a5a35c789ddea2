"""Run the stored models and some tests with the real Windows wheels, under Wine.

python3 scripts/test_windows.py FOLDER [pytest arguments]

It needs Linux, micromamba, uv, and Debian's wine, wine64, xvfb and gcc-mingw-w64-x86-64-win32.
FOLDER gets a Windows Python, the libraries and the compiled kernels, and serves again in later
runs. Each label must be the one that was stored. Wine is no proof of Windows' permissions.
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = "3.11"
WINE = "/usr/lib/wine/wine64"
TESTS = [
    "tests/storage",
    "tests/batch/test_folders.py",
    "tests/cli/test_other_programs_files.py",
    "tests/io/test_channel_files.py",
    "tests/io/test_dicom.py",
    "tests/io/test_no_data.py",
    "tests/io/test_placement.py",
    "tests/io/test_writing.py",
]
RANDOM_BYTES = """
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG size);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T size) {
    return SystemFunction036(buffer, (ULONG)size);
}
"""
"""The one function of bcryptprimitives.dll that Rust extensions need. Wine 8 lacks that library."""


def install(python: Path) -> None:
    """Put a Windows Python in a folder, with the package's dependencies and the tests'."""
    if not python.exists():
        options = ["--yes", "--prefix", python, "--platform", "win-64", "-c", "conda-forge"]
        subprocess.run(["micromamba", "create", *options, f"python={PYTHON}"], check=True)
    target = ["--target", python / "Lib" / "site-packages", "--python-version", PYTHON]
    target += ["--python-platform", "x86_64-pc-windows-msvc"]
    wanted = ["--requirement", "pyproject.toml", "--group", "test"]
    subprocess.run(["uv", "pip", "install", *target, *wanted], cwd=ROOT, check=True)
    compiler = ["x86_64-w64-mingw32-gcc", "-shared", "-x", "c", "-", "-ladvapi32"]
    library = python / "bcryptprimitives.dll"
    subprocess.run([*compiler, "-o", library], input=RANDOM_BYTES, text=True, check=True)


def run(folder: Path, arguments: list[str]) -> int:
    """Run the checks with the Windows Python."""
    settings = {
        "WINEPREFIX": str(folder / "wine"),
        "WINEDEBUG": "-all",
        # Wine's own C runtime lacks functions that numpy calls, and its debugger waits for ever.
        "WINEDLLOVERRIDES": "ucrtbase=n,b;winedbg.exe=d",
        "PYTHONPATH": f"Z:{ROOT / 'src'}",
        "PYTHONUNBUFFERED": "1",
        "NUMBA_CACHE_DIR": f"Z:{folder / 'kernels'}",
        "PYTEST_ADDOPTS": "-p no:pytest-qt -p no:napari",  # Qt's window does not open under Wine.
    }
    python = folder / "python" / "python.exe"
    command = ["xvfb-run", "--auto-servernum", WINE, python, "scripts/stored_models.py", *arguments]
    # Under Wine, Python cannot start if its standard streams are a terminal or a file.
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | settings, **pipes) as process:
        for line in process.stdout:
            print(line.decode(errors="replace").rstrip(), flush=True)
    return process.returncode


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    install(folder / "python")
    sys.exit(run(folder, sys.argv[2:] or TESTS))
