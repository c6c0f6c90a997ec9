"""Search strategies, which share an ask-and-tell interface."""
