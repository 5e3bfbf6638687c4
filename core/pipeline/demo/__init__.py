"""A small set with planted faults, made on the spot, so that every page has something true to show."""
