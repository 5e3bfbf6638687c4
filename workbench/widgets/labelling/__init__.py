"""Triage and the grid: the browser, which alone knows what is on screen, names the image decided on."""
