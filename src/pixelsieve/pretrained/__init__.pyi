from .networks import embed as embed
