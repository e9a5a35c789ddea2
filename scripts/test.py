"""Install what the tests need, and run them: ``python3 scripts/test.py [pytest arguments]``.

``TOXENV`` names another environment of tox.ini. The default is this Python with PyQt6.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RUNNER = ROOT / ".tox" / "runner"
DEBIAN_PACKAGES = [
    *("xvfb", "xauth", "libgl1", "libegl1", "libglx-mesa0", "libgl1-mesa-dri", "libglib2.0-0"),
    *("libdbus-1-3", "libfontconfig1", "libx11-xcb1", "libxkbcommon-x11-0", "libxcb-cursor0"),
    *("libxcb-icccm4", "libxcb-image0", "libxcb-keysyms1", "libxcb-randr0", "libxcb-render-util0"),
    *("libxcb-shape0", "libxcb-xfixes0", "python3-venv"),
    *("libij-java", "default-jre"),  # ImageJ, which judges the ROIs and TIFFs that are written
]


def install_debian_packages() -> None:
    """Install Xvfb, the libraries that Qt links to and ImageJ, unless they are all there."""
    install = ["apt-get", "install", "--yes", "--no-upgrade", "--no-install-recommends"]
    plan = subprocess.run([*install, "--simulate", *DEBIAN_PACKAGES], capture_output=True)
    if plan.returncode or b"\nInst " in plan.stdout:
        as_root = ["sudo"] if os.geteuid() else []
        subprocess.run([*as_root, "apt-get", "update"], check=True)
        subprocess.run([*as_root, *install, *DEBIAN_PACKAGES], check=True)


def install_tox() -> Path:
    """Put tox in an environment of its own, and return its Python."""
    python = RUNNER / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not python.exists():
        venv.create(RUNNER, with_pip=True, symlinks=sys.platform != "win32")
    subprocess.run([python, "-m", "pip", "install", "--quiet", "tox", "tox-uv"], check=True)
    return python


def main() -> int:
    if shutil.which("apt-get"):
        install_debian_packages()
    command = [str(install_tox()), "-m", "tox", "run", "--", *sys.argv[1:]]
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        command = ["xvfb-run", "--auto-servernum", *command]
    return subprocess.run(command, cwd=ROOT, env={"TOXENV": "pyqt6", **os.environ}).returncode


if __name__ == "__main__":
    sys.exit(main())
