"""Looking after a workspace: backup, check, prune, relink and forget."""
