"""Run the stored models and the kernels' tests on an emulated 64-bit Arm processor.

python3 scripts/test_aarch64.py FOLDER [pytest arguments]

It needs Linux, qemu-user-static, micromamba and uv. FOLDER gets an Arm Python, the libraries and
the compiled kernels, and serves again in later runs. Each label must be the one that was stored.
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = "3.11"
LIBRARIES = ["numba", "scikit-image", "scikit-learn", "pydantic", "lazy-loader", "platformdirs"]
TESTS = [
    "tests/_compiled/test_steps.py",
    "tests/features/test_engine.py",
    "tests/learners/test_trees.py",
    "tests/learners/test_neighbours.py",
    "tests/selection/test_committee.py::test_planted_columns_come_first_and_keep_their_names",
]


def emulate(folder: Path, arguments: list[str]) -> int:
    """Install what is missing, and run the checks with the Arm Python."""
    python, libraries = folder / "python", folder / "libraries"
    if not python.exists():
        options = ["--yes", "--prefix", python, "--platform", "linux-aarch64", "-c", "conda-forge"]
        packages = [f"python={PYTHON}", "sysroot_linux-aarch64", "libstdcxx"]
        subprocess.run(["micromamba", "create", *options, *packages], check=True)
    target = ["--python-platform", "aarch64-manylinux_2_28", "--python-version", PYTHON]
    wanted = [*LIBRARIES, "pandas", "pytest", "pytest-xdist", "hypothesis"]
    subprocess.run(["uv", "pip", "install", "--target", libraries, *target, *wanted], check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-qq", "-x", "/tests/", libraries])
    settings = {
        "PYTHONPATH": f"{ROOT / 'src'}{os.pathsep}{libraries}",
        "NUMBA_CACHE_DIR": str(folder / "kernels"),
        "PYTHONFAULTHANDLER": "1",
        "NUMBA_NUM_THREADS": "1",  # an emulated process cannot start others
    }
    qemu = ["qemu-aarch64-static", "-L", python / "aarch64-conda-linux-gnu" / "sysroot"]
    command = [*qemu, python / "bin" / "python", "scripts/stored_models.py", *arguments]
    return subprocess.run(command, cwd=ROOT, env=os.environ | settings).returncode


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(emulate(Path(sys.argv[1]).resolve(), sys.argv[2:] or TESTS))
