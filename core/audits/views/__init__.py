"""Each audit's result laid out once, for the terminal, the workbench and the report alike."""
