"""The reports of the four simulations."""
