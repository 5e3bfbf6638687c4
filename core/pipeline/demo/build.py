"""Building the demo workspace."""

import shutil
from dataclasses import dataclass, replace

from core.audits.generators.audit import audit_generators
from core.audits.robustness.audit import audit_robustness
from core.pipeline.run import RunResult, run
from core.progress import say
from core.reporting.findings import findings
from core.workspace import Workspace

HELD_OUT = "toy-smooth"
ROBUSTNESS_IMAGES, ROBUSTNESS_EDITS = 40, ("jpeg", "blur")  # all 25 edits would double the demo's time


@dataclass(frozen=True)
class Demo:
    workspace: str
    run: RunResult


def build_demo() -> Demo:
    """Make the images unless they exist, then run the flow on them. Decisions made in the demo are kept."""
    workspace = Workspace.demo()
    images, unfinished = workspace.root / "images", workspace.root / ".images"
    if not images.exists():
        from core.pipeline.demo.images import write_images

        say("Drawing the demo's images")
        shutil.rmtree(unfinished, ignore_errors=True)
        write_images(unfinished)
        unfinished.rename(images)
    result = run(workspace, [images], hold_out=[HELD_OUT])
    if result.champion:
        audit_generators(workspace)
        audit_robustness(workspace, limit=ROBUSTNESS_IMAGES, only=ROBUSTNESS_EDITS)
    return Demo(str(workspace.root), replace(result, findings=findings(workspace)))
