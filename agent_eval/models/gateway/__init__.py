"""The one way out of a sandbox: to the model, and to the hosts that a scenario allows."""
