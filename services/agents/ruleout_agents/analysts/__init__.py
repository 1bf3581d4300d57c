"""The five domain analysts and their analyzers."""
