"""Each command as one function, for the command line, the web and notebooks alike."""
