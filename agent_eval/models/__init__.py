"""Calls to models: clients and the gateway."""
