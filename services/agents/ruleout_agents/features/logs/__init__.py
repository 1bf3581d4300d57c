"""Group log lines into patterns, and classify patterns as vendor-neutral signals."""
