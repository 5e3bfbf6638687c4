"""A model's life: training, its folder, its threshold, the gate, promotion and import."""
