"""scikit-learn's protocol for an estimator's parameters.

Importing its `BaseEstimator` takes longer than training a model and segmenting an image.
"""

import inspect
from typing import Any, Self

from pixelsieve.errors import InputError


class Parameters:
    """Gives `get_params` and `set_params` to a class whose constructor stores its arguments."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments, by name.

        Parameters
        ----------
        deep
            Whether to add those of an argument that is an estimator, as ``name__parameter``.

        Returns
        -------
        dict
        """
        parameters = {name: getattr(self, name) for name in sorted(self._defaults())}
        nested: dict[str, Any] = {}
        for name, value in parameters.items():
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                nested |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return parameters | nested

    def set_params(self, **parameters: Any) -> Self:
        """Change some of the constructor's arguments.

        Parameters
        ----------
        **parameters
            Named as by `get_params`.

        Returns
        -------
        self
        """
        for key in sorted(parameters):  # an estimator comes before its own parameters
            name, _, inner = key.partition("__")
            if name not in self._defaults():
                raise InputError(f"{name!r} is not a parameter. Use {', '.join(self._defaults())}.")
            if inner:
                getattr(self, name).set_params(**{inner: parameters[key]})
            else:
                setattr(self, name, parameters[key])
        return self

    def __repr__(self) -> str:
        defaults = self._defaults()
        given = self.get_params(deep=False)
        changed = (f"{k}={v!r}" for k, v in given.items() if repr(v) != repr(defaults[k]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        """Return the default of each of the constructor's arguments, by name."""
        return {name: one.default for name, one in inspect.signature(cls).parameters.items()}
