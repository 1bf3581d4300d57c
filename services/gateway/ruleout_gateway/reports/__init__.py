"""Text, Markdown and HTML rendering of results."""
