"""What a fit gives its user: tables, predictions, summaries, plots and files."""
