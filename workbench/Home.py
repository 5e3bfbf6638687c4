"""The workbench: `streamlit run workbench/Home.py`, or `fauxlens ui`."""

from pathlib import Path

import streamlit as st

from workbench.pictures import ROUTES

app = st.App(Path(__file__).with_name("navigation.py"), routes=ROUTES)
