"""Implementations of the ports, one package per technology. Import them individually: some have slow imports."""
