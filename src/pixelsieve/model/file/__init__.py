"""The ``.sieve`` format."""
