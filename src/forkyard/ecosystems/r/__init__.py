"""R: packages, renv and testthat."""
