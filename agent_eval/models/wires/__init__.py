"""The four wire APIs, one module each, behind `base.Format`."""
