import shutil

import pytest

from core.errors import UsageError
from core.models import loading
from core.workspace import Workspace


def test_the_starter_never_answers_for_a_copied_model(trained, tmp_path):
    copied = shutil.copytree(trained.models_dir, tmp_path / "server" / "models")
    assert loading.folder(Workspace(copied / "forensic-1"), None) == copied / "forensic-1"
    for root in (copied, copied.parent):
        with pytest.raises(UsageError, match=r"--model: .*forensic-1, starter"):
            loading.folder(Workspace(root), None)
    (copied / "forensic-1" / "weights.safetensors").unlink()  # now it is some other library's model.json
    assert loading.folder(Workspace(copied), None) == loading.STARTER_FOLDER
