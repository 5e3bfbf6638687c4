"""Everything Fauxlens computes and stores. Nothing here imports Streamlit."""

import os

# Fetching weights or a data set must not report on this machine to the hub.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# onnxruntime's official builds report to Microsoft unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
