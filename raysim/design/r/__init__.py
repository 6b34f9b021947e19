"""Methods that are written in R. They need `Rscript`, and no package on either side."""
