"""Users' own Python, run in processes on this machine that can be killed. `pool` is the way in."""
