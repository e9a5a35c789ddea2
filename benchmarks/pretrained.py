"""Time the method ``pretrained`` beside the baseline, and beside Convpaint's use of DINOv2.

python benchmarks/pretrained.py --data FOLDER [--sets NAME ...]

Each is trained on the strokes that the interactive protocol ends with, and predicts two other
images. The probe is always kept here. It needs the extra ``pretrained``, and catboost.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import analyst
import numpy as np
import torch
import transformers
from baseline import Baseline
from catboost import CatBoostClassifier
from timing import once

from pixelsieve import Segmenter
from pixelsieve.model.embeddings import forget_embeddings
from pixelsieve.model.probe import forget_votes
from pixelsieve.pretrained import networks, weights
from pixelsieve.recipes import METHODS
from pixelsieve.training import probe_trial

SETS = ("xray_chest", "sem_uhcs", "blood_wbc", "xct_sandstone")
PATCH = 14


class TokensThroughCatBoost:
    """The whole image through DINOv2, and each token's 384 values through 100 trees."""

    def __init__(self) -> None:
        folder = weights.checked_folder(weights.DINO)
        self.network = transformers.AutoModel.from_pretrained(folder).to(networks.device())
        self.trees = CatBoostClassifier(100, depth=5, verbose=False, allow_writing_files=False)

    def tokens(self, image: np.ndarray) -> np.ndarray:
        colours = np.atleast_3d((image - image.mean()) / image.std()) + np.zeros(3)
        rests = [(0, -size % PATCH) for size in image.shape[:2]]
        colours = np.float32(np.pad(colours, (*rests, (0, 0)), "edge").transpose(2, 0, 1))
        rows, columns = (size // PATCH for size in colours.shape[1:])
        with torch.inference_mode():
            output = self.network(torch.from_numpy(colours)[None].to(networks.device()))
        return output.last_hidden_state[0, -rows * columns :].view(rows, columns, -1).cpu().numpy()

    def fit(self, images: list[np.ndarray], strokes: list[np.ndarray]) -> "TokensThroughCatBoost":
        y, x = (axis[::10] for axis in np.nonzero(strokes[0]))
        self.trees.fit(self.tokens(images[0])[y // PATCH, x // PATCH], strokes[0][y, x])
        return self

    def predict(self, image: np.ndarray) -> np.ndarray:
        tokens = self.tokens(image)
        labels = self.trees.predict(tokens.reshape(-1, tokens.shape[2])).reshape(tokens.shape[:2])
        return labels.repeat(PATCH, 0).repeat(PATCH, 1)[: image.shape[0], : image.shape[1]]


def predicting(predict, images: list[np.ndarray]) -> float:
    """The least of two times, in seconds for each megapixel, with nothing cached."""
    times = []
    for _ in range(2):
        forget_embeddings()
        forget_votes()
        times.append(once(lambda: [predict(image) for image in images]))
    return min(times) * 1e6 / sum(image.shape[0] * image.shape[1] for image in images)


def previewing(model: Segmenter, image: np.ndarray, strokes: np.ndarray) -> float:
    """The time from a stroke to new labels, once the image has been seen."""
    return min(once(lambda: model.refitted(image, strokes).predict(image)) for _ in range(4))


def row(name: str, data: Path, tokens: TokensThroughCatBoost) -> str:
    case, default = analyst.load_case(name, 100, data), Segmenter()
    *_, (strokes, _, _) = analyst.rounds(case, default.fit)
    model, images = Segmenter(**METHODS["pretrained"].parameters), case.others[:2]
    with patch.object(probe_trial, "helps", return_value=True):
        model.fit(case.image, strokes)
        forget_embeddings()
        fit = once(lambda: model.fit(case.image, strokes))
    preview = previewing(model, case.image, strokes) / previewing(default, case.image, strokes)
    ours = predicting(lambda image: model.predict(image, force=True), images)
    peers = (peer.fit([case.image], [strokes]).predict for peer in (Baseline(), tokens))
    ratios = " | ".join(f"{predicting(predict, images) / ours:.1f}" for predict in peers)
    size = 1 / model.model_.probe.viewing.scale
    return f"| {name} | {size:.0%} | {fit:.1f} | {ours:.2f} | {ratios} | {preview:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=analyst.SETS, default=SETS)
    arguments = parser.parse_args()
    tokens = TokensThroughCatBoost()
    print(f"On {networks.device()}\n")
    times = "times the baseline's speed | times Convpaint's | a stroke's time over the default's"
    print(f"| set | size | fit (s) | predict (s per Mpixel) | {times} |")
    print("|---|" + "---:|" * 6)
    for name in arguments.sets:
        print(row(name, arguments.data, tokens), flush=True)


if __name__ == "__main__":
    main()
