# Prints the repositories that this R is set up with. Without any, R's own default; and always Bioconductor's.
local({
  stated <- getOption("repos")
  stated[stated == "@CRAN@"] <- utils::getCRANmirrors(local.only = TRUE)$URL[[1L]]
  if (!any(startsWith(c(names(stated), ""), "BioC"))) {
    utils::setRepositories(ind = 1:4)
    stated <- c(stated, getOption("repos")[c("BioCsoft", "BioCann", "BioCexp")])
  }
  cat("\n", sprintf("repository %s\n", unique(sub("/+$", "", stated[!is.na(stated)]))), sep = "")
})
