"""Run the stored models and the tests with the real Windows wheels, under Wine.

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
QT = "PyQt6<6.10"  # The newer ones do not import under Wine 8.
WINE = ["xvfb-run", "--auto-servernum", "/usr/lib/wine/wine64"]
TESTS = ["-k", "not cluster"]  # distributed waits for ever for the coarse ticks of Windows' clock.
RANDOM_BYTES = """
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG size);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T size) {
    return SystemFunction036(buffer, (ULONG)size);
}
"""
"""The one function of bcryptprimitives.dll that Rust extensions need."""

ACCENT_COLOUR = """
static int as_any(void *self, void *kind, void **found) { *found = self; return 0; }
static int count(void *self) { return 1; }
static int colour(void *self, int kind, unsigned *bgra) { *bgra = 0xD47800FF; return 0; }
static void *settings_methods[] = {as_any, count, count, 0, 0, 0, colour};
static void *settings = settings_methods;
static int create(void *self, void **made) { *made = &settings; return 0; }
static void *factory_methods[] = {as_any, count, count, 0, 0, 0, create};
static void *factory = factory_methods;
__declspec(dllexport) int DllGetActivationFactory(void *name, void **found) {
    *found = &factory;
    return 0;
}
"""
"""WinRT's UISettings, which Qt asks for the accent colour when it starts. It answers with blue."""

SELECTOR_LOOP = """
import asyncio
asyncio.set_event_loop_policy(asyncio.WindowsSelectorEventLoopPolicy())
"""
"""Under Wine, asyncio's usual event loop now and then misses a wake-up, and zarr waits for ever."""

MISSING_IN_WINE = {"bcryptprimitives": RANDOM_BYTES, "Windows.UI.ViewManagement": ACCENT_COLOUR}


def install(python: Path) -> None:
    """Put a Windows Python in a folder, with the package, its extras and the tests' libraries."""
    if not python.exists():
        options = ["--yes", "--prefix", python, "--platform", "win-64", "-c", "conda-forge"]
        subprocess.run(["micromamba", "create", *options, f"python={PYTHON}"], check=True)
    target = ["--target", python / "Lib" / "site-packages", "--python-version", PYTHON]
    target += ["--python-platform", "x86_64-pc-windows-msvc"]
    wanted = [".[all]", QT, "--group", "test"]
    subprocess.run(["uv", "pip", "install", *target, *wanted], cwd=ROOT, check=True)
    (python / "Lib" / "sitecustomize.py").write_text(SELECTOR_LOOP)
    compiler = ["x86_64-w64-mingw32-gcc", "-shared", "-x", "c", "-", "-ladvapi32"]
    for name, source in MISSING_IN_WINE.items():
        library = python / f"{name}.dll"
        subprocess.run([*compiler, "-o", library], input=source, text=True, check=True)


def run(folder: Path, arguments: list[str]) -> int:
    """Run a Windows program, and return its status."""
    settings = {
        "WINEPREFIX": str(folder / "wine"),
        "WINEDEBUG": "-all",
        # Wine's own C runtime lacks functions that numpy calls, and its debugger waits for ever.
        "WINEDLLOVERRIDES": "ucrtbase=n,b;winedbg.exe=d",
        "PYTHONPATH": f"Z:{ROOT / 'src'}",
        "PYTHONUNBUFFERED": "1",
        "NUMBA_CACHE_DIR": f"Z:{folder / 'kernels'}",
    }
    command = [*WINE, *arguments]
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
    run(folder, ["winecfg", "-v", "win10"])  # Wine 8 starts as Windows 7.
    python = str(folder / "python" / "python.exe")
    sys.exit(run(folder, [python, "scripts/stored_models.py", *TESTS, *sys.argv[2:]]))
