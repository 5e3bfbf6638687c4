"""Alembic's entry point, for `alembic upgrade head` and for opening a workspace alike."""

from alembic import context

from core.manifest.migrate import upgrade
from core.workspace import Workspace

upgrade(context.config.attributes.get("workspace") or Workspace.current())
