"""What a console draws: from its video memory to lists and labelled pictures."""
