"""The report as text, Markdown, LaTeX, plots and a page."""
