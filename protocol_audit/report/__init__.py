"""Renders results as figures, HTML, Markdown, LaTeX, JSON and SARIF."""
