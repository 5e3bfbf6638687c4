"""Reports are written about the same workspaces and scores as the audits are tested on."""

from tests.audits.conftest import external, held_out

__all__ = ["external", "held_out"]
