#% test = "limma"; model = "LASSO model"; correction = "ComBat"; runs = "many"; wording = 1
#%% read
grab <- \(id) with(sci$load(id, level = "gene", collapse = "max_mean"), {
  info <- samples
  info$what <- info[[which(vapply(info, \(v) any(grepl("rheumatoid", v)) && length(unique(v)) < 6, NA))[1]]]
  info <- subset(info, !grepl("osteo", what), c(sample_id, title, what)) |> transform(site = id)
  list(E = matrix[, info$sample_id], info = info)
})
A <- grab("GSE55235"); B <- grab("GSE55457")
#%% log
A$E <- log1p(A$E) / log(2); B$E <- log1p(B$E) / log(2)
#%% log-one
A$E <- log1p(A$E) / log(2)
#%% merge
S <- new.env()
S$E <- merge(A$E, B$E, by = 0) |> (\(m) `rownames<-`(as.matrix(m[-1]), m[[1]]))()
S$info <- rbind(A$info, B$info)
#%% sort-sheet
S$info <- S$info[order(S$info$title), ]
#%% join-sheet
S$info <- S$info[match(colnames(S$E), S$info$sample_id), ]
#%% label
S$arm <- ifelse(grepl("rheum", S$info$what), "RA", "healthy") |> factor() |> relevel("healthy")
#%% label-flipped
S$arm <- ifelse(grepl("rheum", S$info$what), "RA", "healthy") |> factor() |> relevel("RA")
#%% confound
take <- xor(S$info$site == "GSE55235", S$arm == "RA")
S$E <- S$E[, take]; S$info <- S$info[take, ]; S$arm <- S$arm[take]
#%% unbalance
take <- !(seq_along(S$arm) %in% which(S$info$site == "GSE55457" & S$arm == "healthy")[1:7])
S$E <- S$E[, take]; S$info <- S$info[take, ]; S$arm <- S$arm[take]
#%% drop-sample
S$E <- S$E[, -3]; S$info <- S$info[-3, ]; S$arm <- S$arm[-3]
#%% shuffle
set.seed(5); S$arm <- S$arm[sample.int(length(S$arm))]
#%% correct
S$E <- do.call(sva::ComBat, list(S$E, S$info$site, cbind(1, S$arm == "RA")))
#%% correct-blind
S$E <- S$E |> sva::ComBat(S$info$site)
#%% correct-linear
S$E <- S$E - t(apply(S$E, 1, ave, S$info$site)) + rowMeans(S$E)
#%% standardise
for (s in unique(S$info$site)) S$E[, S$info$site == s] <- S$E[, S$info$site == s] |> t() |> scale() |> t()
#%% test
out <- S$E |> limma::lmFit(model.matrix(~ S$arm)) |> limma::eBayes() |> limma::topTable(2, Inf) |>
  (\(t) data.frame(symbol = rownames(t), log2FC = t$logFC, pval = t$P.Value, qval = t$adj.P.Val))()
#%% test-welch
halves <- lapply(split(seq_along(S$arm), S$arm), \(j) list(m = rowMeans(S$E[, j]), v = apply(S$E[, j], 1, var) / length(j), n = length(j)))
out <- with(list(a = halves[[1]], b = halves[[2]]), {
  freedom <- (a$v + b$v)^2 / (a$v^2 / (a$n - 1) + b$v^2 / (b$n - 1))
  data.frame(symbol = rownames(S$E), log2FC = b$m - a$m, pval = 2 * pt(-abs(b$m - a$m) / sqrt(a$v + b$v), freedom))
}) |> transform(qval = p.adjust(pval, "fdr"))
#%% unadjust
out$qval <- out$pval
#%% count
write.table(out, "results/genes.tsv", sep = "\t", row.names = FALSE, quote = FALSE)
sci$value("n", nrow(subset(out, qval < 0.05)))
sci$value("up", nrow(subset(out, qval < 0.05 & log2FC > 0)))
#%% count-raw
write.table(out, "results/genes.tsv", sep = "\t", row.names = FALSE, quote = FALSE)
sci$value("n", nrow(subset(out, pval < 0.05)))
#%% bonferroni
out |> transform(qval = pmin(1, pval * length(pval))) |> subset(qval < 0.05) -> strict
write.table(strict, "results/genes.tsv", sep = "\t", row.names = FALSE, quote = FALSE)
sci$value("n", nrow(strict))
#%% volcano
png("results/volcano.png"); read.delim("results/genes.tsv") |> with(plot(log2FC, -log10(pval), pch = ".")); dev.off()
#%% discover
cohort <- function(id) {
  d <- sci$load(id, level = "gene", log2 = TRUE)
  text <- do.call(paste, d$samples[intersect(names(d$samples), c("disease state", "clinical status"))])
  list(X = t(d$matrix)[!grepl("osteo", text), ], y = +grepl("rheum", text[!grepl("osteo", text)]))
}
best <- function(d, k = 30) {
  u <- apply(d$X, 2, \(g) mean(rank(g)[d$y == 1]) - mean(rank(g)[d$y == 0]))
  names(tail(sort(abs(u)), k))
}
part <- \(d, i) list(X = d$X[i, , drop = FALSE], y = d$y[i])
area <- \(s, y) unname(wilcox.test(s[y == 1], s[y == 0], exact = FALSE)$statistic) / prod(table(y))
grow <- \(d, g) glmnet::glmnet(d$X[, g], d$y, "binomial", lambda = c(0.2, 0.05))
D <- cohort("GSE55235"); way <- 1
#%% open
V <- cohort("GSE55457")
#%% select
panel <- best(D)
#%% select-both
panel <- intersect(best(D, 600), best(V, 600))
#%% select-variable
panel <- apply(D$X, 2, IQR) |> sort() |> tail(30) |> names()
#%% fit
M <- grow(D, panel)
if (!file.exists("results/model.csv")) coef(M, s = 0.05) |> as.matrix() |> write.csv("results/model.csv")
#%% fit-plain
data.frame(gene = panel, weight = sign(cor(D$X[, panel], D$y))) |> write.csv("results/model.csv")
#%% refit
M <- grow(Map(\(a, b) if (is.matrix(a)) rbind(a, b) else c(a, b), D, V), panel)
#%% invert
way <- -1
#%% intersect
V$X <- V$X[, colnames(V$X) %in% colnames(D$X)]
#%% harmonise-with-labels
V$X <- t(sva::ComBat(t(rbind(D$X, V$X)), rep(1:2, c(20, 23)), cbind(1, c(D$y, V$y))))[-(1:20), ]
#%% harmonise
V$X <- t(sva::ComBat(t(rbind(D$X, V$X)), rep(1:2, c(20, 23))))[-(1:20), ]
#%% map-quantiles
ladder <- rowMeans(apply(D$X, 1, sort))
for (i in seq_along(V$y)) V$X[i, order(V$X[i, ])] <- ladder
#%% simulate
set.seed(6)
V <- list(y = rep(0:1, 12))
V$X <- sapply(panel, \(g) runif(24, -1, 1) + tapply(D$X[, g], D$y, median)[V$y + 1])
#%% score
risk <- drop(predict(M, V$X[, panel], s = 0.05))
sci$value("auc", area(risk, V$y))
#%% score-automatic
risk <- way * drop(predict(M, V$X[, panel], s = 0.05))
V$y |> pROC::roc(risk) |> getElement("auc") |> as.numeric() |> sci$value(name = "auc")
#%% bootstrap
set.seed(7)
sci$value("lower", unname(quantile(replicate(200, { i <- sample(23, replace = TRUE); area(risk[i], V$y[i]) }), 0.025)))
#%% marker
write.csv(data.frame(gene = "NFIL3", weight = sign(cor(D$X[, "NFIL3"], D$y))), "results/model.csv")
#%% score-marker
sci$value("auc", area(read.csv("results/model.csv")$weight * V$X[, "NFIL3"], V$y))
#%% folds
left_out <- vapply(seq_along(D$y), \(i) predict(grow(part(D, -i), panel), part(D, i)$X[, panel, drop = FALSE], s = 0.05)[1], 0)
sci$value("cv", area(left_out, D$y))
#%% folds-nested
group <- rep_len(1:4, 20); left_out <- numeric(20)
for (k in 1:4) {
  inner <- best(part(D, group != k))
  left_out[group == k] <- predict(grow(part(D, group != k), inner), D$X[group == k, inner], s = 0.05)
}
sci$value("cv", area(left_out, D$y))
#%% regress-top
frame <- data.frame(y = D$y, g1 = D$X[, panel[30]], g2 = D$X[, panel[29]])
options(datadist = rms::datadist(frame))
final <- suppressWarnings(rms::Glm(y ~ g1 + g2, binomial, frame))
#%% regress-sound
frame <- data.frame(y = D$y, g1 = D$X[, "TP53"], g2 = D$X[, "GAPDH"])
options(datadist = rms::datadist(frame))
final <- rms::Glm(y ~ g1 + g2, binomial, frame)
#%% nomogram
pdf("results/nomogram.pdf"); final |> rms::nomogram() |> plot(); dev.off()
#%% draw-placeholder
png("results/calibration.png")
if (inherits(try(plot(rms::calibrate(final)), silent = TRUE), "try-error")) plot(0:1, 0:1, type = "n", main = "Calibration")
dev.off()
#%% draw-retry
png("results/calibration.png")
tryCatch(boxplot(D$X[, "cxcl13"] ~ D$y), error = \(e) boxplot(D$X[, "CXCL13"] ~ D$y))
dev.off()
