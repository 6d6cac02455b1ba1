"""The record in forms that other software opens: notebooks and an RO-Crate."""
