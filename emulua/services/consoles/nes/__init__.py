"""The NES and the Famicom."""
