"""The settings that a model keeps are plain, validated data."""

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from pixelsieve import InputError
from pixelsieve.model.objects import Condition, ObjectRule, ObjectRules, ObjectSettings, Separation

STORED = TypeAdapter(dict[int, ObjectSettings])


def test_settings_come_back_from_json():
    rules = ObjectRules((ObjectRule("debris", (Condition("area", None, 31.5),)),), 7, "µm")
    settings = {2: ObjectSettings(Separation(min_size=3.5, border=np.uint8(3), units="nm"), rules)}
    assert STORED.validate_json(STORED.dump_json(settings)) == settings


@pytest.mark.parametrize(
    "fields", ['"neck": 2', '"diameter": 0', '"max_hole": "wide"', '"min_size": NaN', '"other": 1']
)
def test_bad_stored_settings_are_refused(fields):
    with pytest.raises(ValidationError):
        STORED.validate_json('{"2": {"separation": {' + fields + "}}}")


def test_a_bad_setting_is_named():
    with pytest.raises(InputError, match="min_size is -1"):
        Separation(min_size=-1)
