"""Running the networks on one window. This is the only module that imports torch.

Stored probes hold a weight for each value of an `Embedding`, so its definition is part of the
model format.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn import functional

from pixelsieve.errors import as_input_error
from pixelsieve.pretrained.weights import DINO, RESNET, Network, checked_folder

_TOKEN_PITCH = 20  # pixels for each of DINOv2's patches, which are shrunk to its 14
_DINO_LAYERS = (7, 10)  # later layers cost more, and carry over less well to other images
_RESNET_LAYERS, _RESNET_STRIDE = 2, 8


@dataclass(frozen=True, eq=False)
class Embedding:
    """Some layers' outputs for one window, each as a (1, values, Y, X) tensor that spans it."""

    maps: list[torch.Tensor]

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return sum(own.nbytes for own in self.maps)

    def rows(self, places: np.ndarray) -> np.ndarray:
        """The (points, values) of all layers, at (2, points) YX places from 0 to 1."""
        return torch.cat([_at(own.float(), places) for own in self.maps], dim=1).numpy()

    def projected_rows(self, weights: np.ndarray, places: np.ndarray) -> np.ndarray:
        """``rows(places) @ weights``, which is much quicker for many points."""
        return torch.stack([_at(own, places) for own in self._projected(weights)]).sum(0).numpy()

    def projected(self, weights: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """Like `projected_rows`, as (outputs, Y, X) on an even grid."""
        maps = (functional.interpolate(m, shape, mode="bilinear") for m in self._projected(weights))
        return torch.cat(list(maps)).sum(0).cpu().numpy()

    def _projected(self, weights: np.ndarray) -> list[torch.Tensor]:
        matrix = torch.tensor(weights, dtype=torch.float32, device=self.maps[0].device)
        parts = matrix.split([own.shape[1] for own in self.maps])
        return [
            (own.float().permute(0, 2, 3, 1) @ part).permute(0, 3, 1, 2)
            for own, part in zip(self.maps, parts, strict=True)
        ]


def _at(values: torch.Tensor, places: np.ndarray) -> torch.Tensor:
    grid = torch.tensor(2 * places[::-1].T - 1, dtype=torch.float32)[None, None]
    # Apple's GPUs lack this padding mode.
    found = functional.grid_sample(values.cpu(), grid, padding_mode="border", align_corners=False)
    return found[0, :, 0].T


def embed(colours: np.ndarray, size: tuple[float, float]) -> Embedding:
    """Embed a standardised float32 (3, Y, X) window, as if it had `size` pixels along Y and X."""
    dino, resnet = _networks()
    with torch.inference_mode():
        window, maps = torch.from_numpy(colours)[None], []
        rows, columns = (max(2, round(side / _TOKEN_PITCH)) for side in size)
        patch = dino.config.patch_size
        tokens = dino.embeddings(_resized(window, rows * patch, columns * patch))
        for number, layer in enumerate(dino.encoder.layer, 1):
            tokens = layer(tokens)
            if number in _DINO_LAYERS:
                patches = functional.layer_norm(tokens[:, -rows * columns :], tokens.shape[-1:])
                maps.append(patches.unflatten(1, (rows, columns)).permute(0, 3, 1, 2).half())
        sides = (_RESNET_STRIDE * max(2, round(side / _RESNET_STRIDE)) for side in size)
        values = _resized(window, *sides).contiguous(memory_format=torch.channels_last)
        values = resnet.embedder(values)
        for stage in resnet.encoder.stages:
            values = stage(values)
            maps.append(values.half())
    return Embedding(maps)


def _resized(window: torch.Tensor, height: int, width: int) -> torch.Tensor:
    resized = functional.interpolate(window, (height, width), mode="bilinear", antialias=True)
    return resized.to(device())


@cache
def device() -> torch.device:
    """A CUDA or Apple GPU if torch sees one, and else the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@cache
def _networks() -> tuple[Any, Any]:
    """Both networks, without the layers that are never read."""
    dino = _load(transformers.Dinov2WithRegistersModel, DINO)
    resnet = _load(transformers.ResNetForImageClassification, RESNET).resnet
    del dino.encoder.layer[max(_DINO_LAYERS) :], resnet.encoder.stages[_RESNET_LAYERS:]
    return dino.to(device()), resnet.to(device(), memory_format=torch.channels_last)


def _load(kind: Any, network: Network) -> Any:
    """The class is given, so no code that a folder names is run."""
    folder, had_bars = checked_folder(network), transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        with as_input_error(folder):
            return kind.from_pretrained(folder, use_safetensors=True, dtype=torch.float32).eval()
    finally:
        if had_bars:
            transformers.logging.enable_progress_bar()
