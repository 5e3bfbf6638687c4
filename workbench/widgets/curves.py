"""A fine-tuned model's training curves."""

import plotly.graph_objects as go
import streamlit as st

from core.models.model import Card

CHARTS = {
    "loss": {"train_loss": "training", "val_loss": "validation"},
    "validation": {"val_accuracy": "accuracy", "val_f1": "F1"},
}


def show_curves(card: Card) -> None:
    """Loss and validation scores by epoch. A model that was not trained in epochs has none."""
    if not (rows := [row for row in card.history if "epoch" in row]):
        return
    for column, (title, lines) in zip(st.columns(len(CHARTS)), CHARTS.items(), strict=True):
        figure = go.Figure()
        for (field, name), colour in zip(lines.items(), ("#0b6e6e", "#cc79a7"), strict=True):
            values = [row[field] for row in rows]
            figure.add_scatter(x=[row["epoch"] for row in rows], y=values, name=name, line_color=colour)
        if 0 < (head_epochs := sum(row["stage"] == 1 for row in rows)) < len(rows):
            figure.add_vline(head_epochs + 0.5, line_dash="dot", annotation_text="backbone joins")
        figure.update_layout(height=280, margin={"l": 0, "r": 0, "t": 10, "b": 0}, yaxis_title=title)
        column.plotly_chart(figure.update_xaxes(title="epoch", dtick=1), config={"displayModeBar": False})
