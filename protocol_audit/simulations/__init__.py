"""`simulate`: published experiments, on problems whose truth is known."""
