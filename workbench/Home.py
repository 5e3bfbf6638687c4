"""The workbench: `streamlit run workbench/Home.py`, or `fauxlens ui`."""

import sys
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from core.api.access import Guard
from core.errors import FauxlensError
from workbench import guard
from workbench.pictures import ROUTES

app = st.App(
    Path(__file__).with_name("navigation.py"), routes=ROUTES, middleware=[Middleware(Guard, guard.check)]
)
try:
    guard.team()
except FauxlensError as error:
    sys.exit(f"Error: {error}")
