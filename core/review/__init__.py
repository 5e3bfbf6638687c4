"""Review queues, second review and agreement."""
