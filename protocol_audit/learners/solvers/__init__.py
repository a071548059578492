"""The numerical core of each model: arrays in, arrays out."""
