"""HTML rendering for the web pages and the standalone report."""
