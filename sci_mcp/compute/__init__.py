"""Python and R: kernels, background jobs and packages."""
