"""Time and score a class's structure and its mesh, beside PoreSpy, scikit-image, skan and trimesh.

python benchmarks/structure.py [PART ...] [--side 512]

The parts are thickness, measures, writers and geometry.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, wait
from functools import partial
from math import pi
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from scipy import ndimage

from pixelsieve import local_thickness, measure_structure, write_mesh
from pixelsieve.objects.grid import Grid
from pixelsieve.progress import silent
from pixelsieve.structure import mesh_files
from pixelsieve.structure.connections import connections_of
from pixelsieve.structure.measures import surface_of
from pixelsieve.structure.meshes import mesh_of
from pixelsieve.structure.phase import Phase
from pixelsieve.structure.skeleton import skeleton_length

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from solids import SIDE, ball, labelled, positions, torus

POROSITY = 0.3
BLURS = {"fine pores": 4, "wide pores": 16}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    result: object


def pores(side, sigma):
    noise = np.random.default_rng(0).standard_normal((side,) * 3, np.float32)
    ndimage.gaussian_filter(noise, sigma, output=noise, mode="wrap")
    return noise < np.quantile(noise[::4], POROSITY)


def _warm_up(work):
    work(pores(48, 3))
    return os.getpid()


def _timed(work, path):
    inside = np.load(path)
    start, cpu_start = time.perf_counter(), time.process_time()
    result = work(inside)
    return time.perf_counter() - start, time.process_time() - cpu_start, result


def cost(work, inside):
    """Run in a new, warm process, whose resident memory is watched: compiled code counts too."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "inside.npy"), inside)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            process = psutil.Process(pool.submit(_warm_up, work).result())
            before = peak = process.memory_info().rss
            running = pool.submit(_timed, work, path)
            while wait([running], 0.005).not_done:
                peak = max(peak, process.memory_info().rss)
            seconds, cpu_seconds, result = running.result()
    return Cost(seconds, cpu_seconds, (peak - before) / 2**20, result)


def report(name, own, *more):
    cells = [name, f"{own.seconds:.1f}", f"{own.cpu_seconds:.1f}", f"{own.megabytes:.0f}", *more]
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*titles):
    print(f"\n| {' | '.join(titles)} |\n|---|" + "---:|" * (len(titles) - 1))


def our_thickness(inside):
    return float(local_thickness(inside, 1).sum(dtype=float) / inside.sum())


def porespy_thickness(inside):
    import porespy

    porespy.settings.tqdm["disable"] = True
    return float(2 * porespy.filters.local_thickness(inside).sum(dtype=float) / inside.sum())


def thickness(side):
    """PoreSpy has its defaults. The ratios are its figures over ours."""
    heading(f"thickness, {side}³", "s", "CPU s", "MB", "mean (px)", "time ratio", "memory ratio")
    for name, sigma in BLURS.items():
        inside = pores(side, sigma)
        ours, peer = cost(our_thickness, inside), cost(porespy_thickness, inside)
        report(f"{name}: ours", ours, f"{ours.result:.1f}", "", "")
        ratios = peer.seconds / ours.seconds, peer.megabytes / ours.megabytes
        report(f"{name}: PoreSpy", peer, f"{peer.result:.1f}", *(f"{x:.1f}" for x in ratios))


def on_phase(measure, inside):
    phase = Phase(inside, np.ones_like(inside), Grid(inside.shape))
    measure(phase) if measure is connections_of else measure(phase, silent)


def whole_structure(inside):
    measure_structure(inside, 1)


def whole_mesh(inside):
    with tempfile.TemporaryDirectory() as folder:
        write_mesh(Path(folder, "pores.stl"), inside, 1)


def measures(side):
    inside = pores(side, BLURS["fine pores"])
    works = {
        "open, closed and percolation": partial(on_phase, connections_of),
        "surface and mean intercept": partial(on_phase, surface_of),
        "local thickness": our_thickness,
        "skeleton length": partial(on_phase, skeleton_length),
        "all of them": whole_structure,
        "a mesh, as STL": whole_mesh,
    }
    heading(f"fine pores, {side}³", "s", "CPU s", "MB")
    for name, work in works.items():
        report(name, cost(work, inside))


def written_by(writer, inside):
    """Make a mesh and write it. Return its triangles, and the seconds that the writing took."""
    import trimesh

    vertices, faces = mesh_of(inside, Grid(inside.shape), silent)
    start = time.process_time()
    with tempfile.TemporaryFile() as file:
        if writer == "trimesh":
            trimesh.Trimesh(vertices, faces, process=False).export(file, "stl")
        else:
            mesh_files._write_stl(file, vertices.astype(float), faces, "")
    return len(faces), time.process_time() - start


def writers(side):
    """The volume is half as wide, as trimesh needs much memory."""
    inside = pores(side // 2, BLURS["fine pores"])
    heading(f"STL of {side // 2}³", "s", "CPU s", "MB", "triangles", "CPU s of the writer")
    for writer in ("ours", "trimesh"):
        own = cost(partial(written_by, writer), inside)
        report(writer, own, f"{own.result[0]:,}", f"{own.result[1]:.1f}")


def solids(step, seed):
    """Each solid's pixels, volume, surface, thickness and skeleton length."""
    z, y, x = positions(step, seed)
    along, length = (z + 2 * y + 5 * x) / 30**0.5, SIDE * 30**0.5 / 5
    tilted = z**2 + y**2 + x**2 - along**2 < 12**2
    ring = 2 * pi * 28
    return {
        "ball": (ball(z, y, x), 4 / 3 * pi * 20**3, 4 * pi * 20**2, 40, None),
        "slab": (abs(z) < 8, 16 * SIDE**2, 2 * SIDE**2, 16, None),
        "tube": (np.hypot(z, y) < 16, pi * 16**2 * SIDE, 2 * pi * 16 * SIDE, 32, SIDE),
        "tilted tube": (tilted, pi * 12**2 * length, 2 * pi * 12 * length, 24, length),
        "small ball": (ball(z, y, x, 5), 4 / 3 * pi * 5**3, 4 * pi * 5**2, 10, None),
        "torus": (torus(x, y, z), pi * 12**2 * ring, 2 * pi * 12 * ring, 24, ring),
    }


def skan_length(inside, step):
    from skan import Skeleton
    from skimage.morphology import skeletonize

    lines = skeletonize(inside)
    return Skeleton(lines, spacing=(step, 1, 1)).path_lengths().sum() if lines.sum() > 1 else 0


def errors(step, inside, volume, surface, diameter, length):
    found = measure_structure(labelled(inside, step), 2)
    ratios = [
        found.surface / surface,
        found.mean_intercept / (4 * volume / surface),
        found.mean_thickness / diameter,
    ]
    if length:
        ratios += [found.skeleton_length / length, skan_length(inside, step) / length]
    return np.array(ratios) - 1


def geometry(side):
    """The largest error of three placings between the pixels."""
    titles = "surface", "intercept", "thickness", "skeleton", "skeleton by scikit-image and skan"
    heading("solid", *titles)
    for step in (1, 4):
        placings = [solids(step, seed) for seed in range(3)]
        for name in placings[0]:
            every = np.array([errors(step, *own[name]) for own in placings])
            cells = [f"{max(column, key=abs):+.1%}" for column in every.T]
            cells += [""] * (len(titles) - len(cells))
            print(f"| {name}, {step}:1 | {' | '.join(cells)} |", flush=True)


PARTS = {part.__name__: part for part in (thickness, measures, writers, geometry)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--side", type=int, default=512)
    arguments = parser.parse_args()
    for name in arguments.parts:
        PARTS[name](arguments.side)
