"""Over-fitting inside one search: curves, final selection and corrected scores."""
