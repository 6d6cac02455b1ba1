"""The only way to start user code."""
