"""The usual recipe: scikit-image's multiscale features and a random forest, on all cores."""

import numpy as np
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier


class Baseline:
    """A volume is taken plane by plane, unless `in_depth`."""

    def __init__(self, in_depth: bool = False) -> None:
        self.in_depth, self.is_colour = in_depth, False
        self.forest = RandomForestClassifier(100, n_jobs=-1, random_state=0)

    def fit(self, images: list[np.ndarray], scribbles: list[np.ndarray]) -> "Baseline":
        self.is_colour = images[0].ndim > scribbles[0].ndim
        pairs = list(zip(images, scribbles, strict=True))
        if self._by_plane(images[0]):
            pairs = [pair for both in pairs for pair in zip(*both, strict=True) if pair[1].any()]
        rows = [self.features(image)[strokes > 0] for image, strokes in pairs]
        self.forest.fit(np.concatenate(rows), np.concatenate([s[s > 0] for _, s in pairs]))
        return self

    def predict(self, image: np.ndarray) -> np.ndarray:
        return self.labels(self.probabilities(image))

    def probabilities(self, image: np.ndarray) -> np.ndarray:
        """With the class axis last."""
        if self._by_plane(image):
            return np.stack([self.probabilities(plane) for plane in image])
        features = self.features(image)
        shares = self.forest.predict_proba(features.reshape(-1, features.shape[-1]))
        return shares.astype(np.float32).reshape(*features.shape[:-1], -1)

    def labels(self, probabilities: np.ndarray, sigma: float = 0) -> np.ndarray:
        if sigma:
            probabilities = ndimage.gaussian_filter(probabilities, sigma, axes=(-3, -2))
        return self.forest.classes_[probabilities.argmax(axis=-1)]

    def _by_plane(self, image: np.ndarray) -> bool:
        return image.ndim == 3 and not (self.is_colour or self.in_depth)

    def features(self, image: np.ndarray) -> np.ndarray:
        return multiscale_basic_features(image, channel_axis=-1 if self.is_colour else None)
