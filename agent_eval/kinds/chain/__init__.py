"""Chains: one input runs through several agents."""
