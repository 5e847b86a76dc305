"""How a summary's tables become text, HTML and LaTeX."""
