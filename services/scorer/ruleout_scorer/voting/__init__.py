"""Aggregate expert results, and revise the verdict where they are supported by proof."""
