"""The Streamlit workbench. It shows and asks; `core` computes."""
