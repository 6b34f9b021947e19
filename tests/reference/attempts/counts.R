# Simulates counts.csv: 200 students answer 6 items until they are right or give up.
set.seed(1)
theta <- rnorm(200)
count <- function(p) {
  right <- rgeom(1, p) + 1
  patience <- rgeom(1, 0.2) + 1
  if (runif(1) < 0.1) NA else if (right <= patience) right else -patience
}
counts <- sapply(seq(-1.2, 1.2, length.out = 6), function(b) {
  sapply(plogis(runif(1, 0.8, 2) * (theta - b)), count)
})
colnames(counts) <- paste0("q", 1:6)
write.csv(counts, "counts.csv", row.names = FALSE, na = "", quote = FALSE)
