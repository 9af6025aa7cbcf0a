"""Finding a bridge, and carrying one call to it and back."""
