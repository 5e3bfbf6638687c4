"""Everything Fauxlens computes and stores. Nothing here imports Streamlit."""
