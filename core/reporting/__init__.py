"""The sentences and charts for each result, written once for page, terminal and report."""
