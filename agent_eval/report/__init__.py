"""Tables, CSVs and pages, made from records alone."""
