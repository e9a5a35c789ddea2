from .class_objects import ClassObjects as ClassObjects
from .class_objects import id_at as id_at
from .class_objects import with_examples as with_examples
from .class_objects import with_kinds as with_kinds
from .corrections import CorrectedLabels as CorrectedLabels
from .scores import Scores as Scores
from .segmentation import Segmentation as Segmentation
