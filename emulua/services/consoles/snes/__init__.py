"""The Super NES."""
