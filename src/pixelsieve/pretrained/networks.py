"""Running the networks on one window. This is the only module that imports torch.

An embedding is what some layers of the networks give for a window. A probe is a linear classifier
on an embedding. Stored probes hold a weight for each of its values, so the definition of
`Embedding` is part of the model format.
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
_RESNET_LAYERS = 2  # the stages of ResNet that are run
_RESNET_STRIDE = 8  # pixels for each value of the last of those stages


@dataclass(frozen=True, eq=False)
class Embedding:
    """The feature maps that some layers of pretrained networks give for one window of an image.

    Each of `maps` is a (1, values, Y, X) tensor that spans the whole window, at its layer's
    resolution.
    """

    maps: list[torch.Tensor]

    @property
    def nbytes(self) -> int:
        """The memory that the embedding takes, in bytes."""
        return sum(layer.nbytes for layer in self.maps)

    def rows(self, places: np.ndarray) -> np.ndarray:
        """Return the feature vectors of all network layers at some points, as (points, values).

        `places` is (2, points): Y and X as fractions of the image window, from 0 to 1.
        """
        return torch.cat([_at(layer.float(), places) for layer in self.maps], dim=1).numpy()

    def projected_rows(self, weights: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Return the feature vectors at some points times `weights`, as (points, outputs).

        It equals ``rows(places) @ weights``, but is much quicker for many points.
        """
        by_layer = [_at(layer, places) for layer in self._projected(weights)]
        return torch.stack(by_layer).sum(0).numpy()

    def projected(self, weights: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """Multiply every pixel's feature vector by the (values, outputs) matrix `weights`.

        Return the result as (outputs, Y, X), interpolated to the YX `shape`.
        """
        maps = (functional.interpolate(m, shape, mode="bilinear") for m in self._projected(weights))
        return torch.cat(list(maps)).sum(0).cpu().numpy()

    def _projected(self, weights: np.ndarray) -> list[torch.Tensor]:
        """Multiply each feature map by its part of `weights`, into (1, outputs, Y, X) tensors."""
        matrix = torch.tensor(weights, dtype=torch.float32, device=self.maps[0].device)
        parts = matrix.split([layer.shape[1] for layer in self.maps])
        return [
            (layer.float().permute(0, 2, 3, 1) @ part).permute(0, 3, 1, 2)
            for layer, part in zip(self.maps, parts, strict=True)
        ]


def _at(values: torch.Tensor, places: np.ndarray) -> torch.Tensor:
    """Interpolate a (1, values, Y, X) tensor at YX `places` from 0 to 1, as (points, values)."""
    grid = torch.tensor(2 * places[::-1].T - 1, dtype=torch.float32)[None, None]
    # This runs on the CPU, because Apple's GPUs lack this padding mode.
    sampled = functional.grid_sample(values.cpu(), grid, padding_mode="border", align_corners=False)
    return sampled[0, :, 0].T


def embed(colours: np.ndarray, size: tuple[float, float]) -> Embedding:
    """Run DINOv2 and ResNet on a standardised float32 (3, Y, X) window, and return the outputs.

    The window is first resized to about `size` pixels along Y and X.
    """
    dino, resnet = _networks()
    with torch.inference_mode():
        window = torch.from_numpy(colours)[None]
        maps = []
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
    """Return the device that the networks run on: a CUDA or Apple GPU if possible, or the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@cache
def _networks() -> tuple[Any, Any]:
    """Load DINOv2 and ResNet once, and drop the layers whose outputs are never used."""
    dino = _load(transformers.Dinov2WithRegistersModel, DINO)
    resnet = _load(transformers.ResNetForImageClassification, RESNET).resnet
    del dino.encoder.layer[max(_DINO_LAYERS) :], resnet.encoder.stages[_RESNET_LAYERS:]
    return dino.to(device()), resnet.to(device(), memory_format=torch.channels_last)


def _load(kind: Any, network: Network) -> Any:
    """Load a network's checked weights into the transformers class `kind`.

    Because the class is given, no code that the weights' folder names is ever run.
    """
    folder = checked_folder(network)
    had_bars = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        with as_input_error(folder):
            return kind.from_pretrained(folder, use_safetensors=True, dtype=torch.float32).eval()
    finally:
        if had_bars:
            transformers.logging.enable_progress_bar()
