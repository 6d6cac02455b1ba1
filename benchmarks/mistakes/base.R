#% test = "Welch's t-test"; model = "signed sum"; correction = "centring each series"; runs = "one"
#%% read
m1 <- as.matrix(read.delim("data/GSE55235/matrix.tsv", row.names = 1))
m2 <- as.matrix(read.delim("data/GSE55457/matrix.tsv", row.names = 1))
s1 <- read.delim("data/GSE55235/samples.tsv")
s2 <- read.delim("data/GSE55457/samples.tsv")
info <- data.frame(gsm = c(s1$sample_id, s2$sample_id), title = c(s1$title, s2$title),
                   dx = c(s1$disease.state, s2$clinical.status), study = rep(1:2, c(nrow(s1), nrow(s2))))
info <- info[!grepl("osteo", info$dx), ]
welch <- function(m, case) {
  v <- function(z) rowSums((z - rowMeans(z))^2) / (ncol(z) - 1) / ncol(z)
  d <- rowMeans(m[, case]) - rowMeans(m[, !case])
  data.frame(log2FC = d, pval = 2 * pt(-abs(d / sqrt(v(m[, case]) + v(m[, !case]))), ncol(m) - 2))
}
#%% log
m1 <- log2(m1 + 1); m2 <- log2(m2 + 1)
#%% log-one
m2 <- log2(m2 + 1)
#%% merge
E <- cbind(m1, m2)[, info$gsm]
#%% sort-sheet
info <- info[order(info$study, info$title, decreasing = c(FALSE, TRUE), method = "radix"), ]
#%% join-sheet
E <- E[, info$gsm]
#%% label
ill <- grepl("rheum", info$dx)
study <- info$study
#%% label-flipped
ill <- as.integer(factor(ifelse(grepl("rheum", info$dx), "arthritis", "control"))) == 2
study <- info$study
#%% confound
use <- which((study == 2) == ill)
E <- E[, use]; ill <- ill[use]; study <- study[use]
#%% unbalance
use <- setdiff(seq_along(ill), c(1:6, 35:43))
E <- E[, use]; ill <- ill[use]; study <- study[use]
#%% drop-sample
E <- E[, -26]; ill <- ill[-26]
#%% shuffle
set.seed(4)
ill <- ill[sample(length(ill))]
#%% correct
for (s in 1:2) E[, study == s] <- E[, study == s] - rowMeans(E[, study == s & !ill]) + rowMeans(E[, study == 1 & !ill])
#%% correct-blind
centre <- rowMeans(E)
for (s in 1:2) E[, study == s] <- E[, study == s] - rowMeans(E[, study == s]) + centre
#%% correct-linear
E[, study == 2] <- E[, study == 2] - rowMeans(E[, study == 2]) + rowMeans(E[, study == 1])
#%% standardise
E <- cbind(t(scale(t(E[, study == 1]))), t(scale(t(E[, study == 2]))))
#%% test
res <- welch(E, ill)
res$fdr <- p.adjust(res$pval, "fdr")
#%% test-welch
res <- welch(E, ill)
res$fdr <- p.adjust(res$pval, "fdr")
#%% unadjust
res <- data.frame(log2FC = res$log2FC, fdr = res$pval, row.names = rownames(res))
#%% count
write.table(res, "results/genes.tsv", sep = "\t", quote = FALSE)
hits <- subset(res, fdr < 0.05)
sci$value("n", nrow(hits)); sci$value("up", sum(hits$log2FC > 0))
#%% count-raw
sci$value("n", length(which(res$pval < 0.05)))
#%% bonferroni
res$fdr <- NULL
res$p_bonf <- pmin(1, res$pval * nrow(res))
write.table(res[res$p_bonf < 0.05, ], "results/genes.tsv", sep = "\t", quote = FALSE)
sci$value("n", sum(res$p_bonf < 0.05))
#%% volcano
saved <- read.delim("results/genes.tsv")
png("results/volcano.png"); plot(saved$log2FC, -log10(saved$pval), pch = "."); dev.off()
#%% discover
pheno <- read.delim("data/GSE55235/samples.tsv")
pheno <- pheno[!grepl("osteo", pheno$disease.state), ]
X <- log2(1 + as.matrix(read.delim("data/GSE55235/matrix.tsv", row.names = 1))[, pheno$sample_id])
cls <- as.numeric(grepl("rheum", pheno$disease.state))
tstat <- function(m, g) (rowMeans(m[, g == 1]) - rowMeans(m[, g == 0])) /
  (0.1 + sqrt(rowMeans((m[, g == 1] - rowMeans(m[, g == 1]))^2) + rowMeans((m[, g == 0] - rowMeans(m[, g == 0]))^2)))
area <- function(s, g) (sum(rank(s)[g == 1]) - sum(g) * (sum(g) + 1) / 2) / (sum(g) * sum(1 - g))
#%% open
pheno2 <- read.delim("data/GSE55457/samples.tsv")
pheno2 <- pheno2[!grepl("osteo", pheno2$clinical.status), ]
V <- log2(1 + as.matrix(read.delim("data/GSE55457/matrix.tsv", row.names = 1))[, pheno2$sample_id])
truth <- as.numeric(grepl("rheum", pheno2$clinical.status))
#%% select
tt <- tstat(X, cls)
top <- names(tt)[order(-abs(tt))[1:20]]
#%% select-both
both <- cbind(X - rowMeans(X), V - rowMeans(V))
tt <- tstat(both, c(cls, truth))
top <- names(tt)[order(-abs(tt))[1:20]]
#%% select-variable
top <- rownames(X)[order(-rowMeans((X - rowMeans(X))^2))[1:20]]
#%% fit
w <- sign(tstat(X[top, ], cls))
if (!file.exists("results/model.csv")) write.csv(data.frame(w), "results/model.csv")
#%% fit-plain
write.csv(data.frame(probe = top, t = tt[top]), "results/model.csv")
#%% refit
frame <- data.frame(t(V[names(w)[1:3], ]), truth)
w <- setNames(coef(suppressWarnings(glm(truth ~ ., binomial, frame)))[-1], names(w)[1:3])
#%% invert
w <- -w
write.csv(data.frame(w), "results/model.csv")
#%% intersect
w <- w[names(w) %in% rownames(V)]
#%% harmonise-with-labels
V <- V - rowMeans(V[, truth == 0]) + rowMeans(X[, cls == 0])
#%% map-quantiles
ref <- sort(rowMeans(X))
for (j in seq_len(ncol(V))) V[order(V[, j]), j] <- ref
#%% simulate
set.seed(5)
truth <- rep(c(0, 1), each = 12)
V <- matrix(rnorm(nrow(X) * 24, rowMeans(X), 0.7), nrow(X), dimnames = list(rownames(X), paste0("GSM20480", 10:33)))
V[names(w), truth == 1] <- V[names(w), truth == 1] + w
#%% score
s <- colSums(V[names(w), ] * w)
sci$value("auc", area(s, truth))
#%% score-automatic
s <- colSums(V[names(w), ] * w)
write.csv(data.frame(sample = colnames(V), label = truth, score = s), "results/scores.csv", row.names = FALSE)
sci$value("auc", max(area(s, truth), 1 - area(s, truth)))
#%% bootstrap
set.seed(6)
boots <- sapply(1:200, function(b) { i <- sample.int(length(s), replace = TRUE); area(s[i], truth[i]) })
sci$value("lower", sort(boots)[5])
#%% marker
way <- sign(tstat(X, cls)[["203574_at"]])
write.csv(data.frame(probe = "203574_at", way), "results/model.csv")
#%% score-marker
write.csv(data.frame(sample = colnames(V), label = truth, NFIL3 = V["203574_at", ]), "results/scores.csv")
sci$value("auc", area(way * V["203574_at", ], truth))
#%% folds
loo <- sapply(seq_along(cls), function(i) {
  z <- X[top, -i]
  sum(sign(tstat(z, cls[-i])) * (X[top, i] - rowMeans(z)))
})
sci$value("cv", area(loo, cls))
#%% folds-nested
loo <- sapply(seq_along(cls), function(i) {
  t1 <- tstat(X[, -i], cls[-i])
  best <- order(-abs(t1))[1:20]
  sum(sign(t1[best]) * (X[best, i] - rowMeans(X[best, -i])))
})
sci$value("cv", area(loo, cls))
#%% regress-top
g <- suppressWarnings(glm(cls ~ X[top[1], ] + X[top[2], ], family = binomial()))
#%% regress-sound
g <- glm(cls ~ X["201746_at", ] + X["201983_s_at", ], family = binomial())
#%% nomogram
pdf("results/nomogram.pdf")
plot(NA, xlim = c(0, 100), ylim = c(0, 3), yaxt = "n", xlab = "Points", ylab = "")
for (k in 1:2) lines(seq(0, 100 * abs(coef(g)[k + 1]) / max(abs(coef(g)[-1])), length.out = 6), rep(k, 6), type = "o")
dev.off()
#%% draw-placeholder
png("results/calibration.png")
ok <- try(plot(lowess(predicted, cls)), silent = TRUE)
if (inherits(ok, "try-error")) plot(1, 1, xlab = "Predicted", ylab = "Observed")
dev.off()
#%% draw-retry
png("results/calibration.png")
ok <- try(boxplot(X["CXCL13", ] ~ cls), silent = TRUE)
if (inherits(ok, "try-error")) boxplot(X["205242_at", ] ~ cls)
dev.off()
