from .atomic import replacing as replacing
from .digests import short_name as short_name
