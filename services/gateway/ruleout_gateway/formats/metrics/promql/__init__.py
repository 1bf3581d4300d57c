"""Build, parse and evaluate the PromQL of query packs."""
