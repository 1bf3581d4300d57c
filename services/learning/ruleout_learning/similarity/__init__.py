"""Search for similar incidents, and the precedents derived from them."""
