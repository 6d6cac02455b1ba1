"""Installing Python and R packages for a project, and building an R where there is none."""
