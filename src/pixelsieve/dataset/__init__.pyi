from .row_cache import share_cache as share_cache
from .strokes import MAX_CLASSES as MAX_CLASSES
from .strokes import Strokes as Strokes
from .strokes import find_strokes as find_strokes
