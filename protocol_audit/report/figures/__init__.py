"""The figures of the reports. These modules draw, and those in `scores` choose and caption."""
