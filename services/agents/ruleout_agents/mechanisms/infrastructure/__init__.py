"""Mechanisms in which a node, the control plane or the network is at fault."""
