"""The probes inside a Python kernel. They run on the user's interpreter (3.9 or later) and import nothing of ours."""
