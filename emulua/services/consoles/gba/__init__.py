"""The Game Boy Advance."""
