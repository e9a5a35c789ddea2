from .classifier import ObjectClassifier as ObjectClassifier
from .edits import Edit as Edit
from .grid import Grid as Grid
from .separation import Separated as Separated
from .separation import label_objects as label_objects
from .table import length_power as length_power
from .table import measure_objects as measure_objects
