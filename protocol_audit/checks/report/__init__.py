"""The findings of `check`, for people and for code scanning."""
