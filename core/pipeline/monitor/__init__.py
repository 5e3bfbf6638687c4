"""The monitor: checks of an unattended workspace, and the delivery of their alerts."""
