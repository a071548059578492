"""`review`: what a paper's own figures say of its result, without its data."""
