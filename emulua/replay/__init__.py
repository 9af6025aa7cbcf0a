"""Running journalled calls again, and exporting them."""
