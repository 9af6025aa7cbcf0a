"""What a snippet asks its client for, because Python has the libraries."""
