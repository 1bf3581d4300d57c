"""Versioned collections, vector collections, embeddings and the tokenizer."""
