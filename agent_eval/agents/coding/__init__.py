"""Coding agents: what users write of them and of their treatments, and how one is run in a sandbox."""
