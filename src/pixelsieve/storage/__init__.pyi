from .atomic import replacing as replacing
