"""Loading what users write, and pinning the content it names."""
