"""The Game Boy and the Game Boy Color."""
