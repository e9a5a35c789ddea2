"""Compiles the numba kernels that the default model needs, before they are first used."""

from pixelsieve._compiled.jit import Kernel
from pixelsieve._compiled.precompile import precompile
from pixelsieve.exposure import fitting
from pixelsieve.features import quantisation
from pixelsieve.features.engine import gabor_kernel, kernels, program, weighted_sum
from pixelsieve.features.engine.eigenvalues import Eigenvalues
from pixelsieve.features.inputs import NORMALISERS
from pixelsieve.features.ranks import median_kernel
from pixelsieve.learners import trees
from pixelsieve.learners._forest_vote import vote_trees
from pixelsieve.model import blend
from pixelsieve.selection import _committee_search


def default_kernels() -> list[Kernel]:
    """List the numba functions that the default model uses in 2D, the slowest to compile first."""
    slow = trees, fitting, kernels, gabor_kernel, program, _committee_search
    in_modules = [
        value
        for module in (*slow, weighted_sum, quantisation, blend)
        for value in vars(module).values()
        if isinstance(value, Kernel)
    ]
    medians = median_kernel(2, 2), median_kernel(1, 1)
    eigenvalues = Eigenvalues(2).call.kernel
    return [vote_trees, *medians, *in_modules, eigenvalues, *NORMALISERS.values()]


def warm_up() -> None:
    """Compile or load the default model's numba code, so that the first training starts at once.

    That takes seconds after an install, and no time when repeated. Any thread may call it. With
    several cores the compiling is done by other processes, so that it does not hold the GIL.
    """
    precompile(default_kernels)
    for kernel in default_kernels():
        _ = kernel.compiled
