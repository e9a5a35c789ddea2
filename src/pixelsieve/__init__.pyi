from .errors import InputError as InputError
from .image import Image as Image
