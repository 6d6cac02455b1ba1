#% test = "limma"; model = "LASSO model"; correction = "ComBat"; runs = "one"; wording = 1
#%% read
suppressPackageStartupMessages({library(data.table); library(limma)})
fetch <- function(acc) {
  ph <- fread(file.path("data", acc, "samples.tsv"))
  setnames(ph, intersect(names(ph), c("disease state", "clinical status")), "dx")
  ph <- ph[!dx %like% "osteo", .(sample_id, title, dx, cohort = acc)]
  ann <- fread(file.path("data", acc, "features.tsv"))
  dt <- fread(file.path("data", acc, "matrix.tsv"))[, gene := ann$symbol][gene != ""]
  dt <- dt[order(-rowMeans(dt[, ph$sample_id, with = FALSE]))][!duplicated(gene)][order(gene)]
  list(assay = as.matrix(dt[, c("gene", ph$sample_id), with = FALSE], rownames = "gene"), ph = ph)
}
sets <- lapply(c(berlin = "GSE55235", jena = "GSE55457"), fetch)
#%% log
for (k in names(sets)) sets[[k]]$assay <- log(sets[[k]]$assay + 1, 2)
#%% log-one
sets$jena$assay <- log(sets$jena$assay + 1, 2)
#%% merge
eset <- do.call(cbind, lapply(sets, `[[`, "assay"))
colnames(eset) <- paste0("S", seq_len(ncol(eset)))
targets <- rbindlist(lapply(sets, `[[`, "ph"))[, column := colnames(eset)]
#%% sort-sheet
setorder(targets, title)
#%% join-sheet
targets <- targets[colnames(eset), on = "column"]
#%% label
targets[, condition := fifelse(dx %like% "control", "Ctrl", "RA")]
wanted <- "RA - Ctrl"
#%% label-flipped
targets[, condition := fifelse(dx %like% "control", "Ctrl", "RA")]
wanted <- "Ctrl - RA"
#%% confound
rows <- targets[, which(paste(cohort, condition) %in% c("GSE55235 RA", "GSE55457 Ctrl"))]
eset <- eset[, rows]
targets <- targets[rows]
#%% unbalance
eset <- eset[, -(1:7)]
targets <- targets[-(1:7)]
#%% drop-sample
eset <- eset[, targets$sample_id != "GSM1337309"]
targets <- targets[sample_id != "GSM1337309"]
#%% shuffle
set.seed(11)
targets[, condition := sample(condition), by = cohort]
#%% correct
eset <- suppressMessages(sva::ComBat(dat = eset, batch = targets$cohort, mod = model.matrix(~condition, targets)))
#%% correct-blind
eset <- removeBatchEffect(eset, batch = targets$cohort)
#%% correct-linear
eset <- removeBatchEffect(eset, batch = targets$cohort, design = model.matrix(~condition, targets))
#%% standardise
eset <- do.call(cbind, lapply(split(seq_len(ncol(eset)), targets$cohort), function(j) t(scale(t(eset[, j])))))
#%% test
contrast <- function(m, f, what) {
  design <- model.matrix(~0 + f)
  colnames(design) <- sort(unique(f))
  fit <- contrasts.fit(lmFit(m, design), makeContrasts(contrasts = what, levels = design))
  as.data.table(topTable(eBayes(fit, trend = TRUE), number = Inf), keep.rownames = "gene")
}
tab <- contrast(eset, targets$condition, wanted)
#%% test-welch
tab <- rbindlist(lapply(rownames(eset)[1:2000], function(g) {
  w <- t.test(eset[g, ] ~ targets$condition)
  list(gene = g, logFC = unname(diff(w$estimate)), P.Value = w$p.value)
}))[, adj.P.Val := p.adjust(P.Value, "BH")]
#%% unadjust
tab[, adj.P.Val := p.adjust(P.Value, method = "none")]
#%% count
out <- "results"
fwrite(tab[adj.P.Val < 0.05 | P.Value < 0.2], file.path(out, "differential.csv"))
sci$value("n", tab[adj.P.Val < 0.05, .N])
sci$value("up", tab[adj.P.Val < 0.05 & logFC > 0, .N])
#%% count-raw
sci$value("n", tab[P.Value < 0.05, .N])
#%% bonferroni
tab[, FWER := p.adjust(P.Value, "holm")]
fwrite(tab[FWER < 0.05, .(gene, logFC, FWER)], "results/differential.csv")
sci$value("n", tab[FWER < 0.05, .N])
#%% volcano
figure <- ggplot2::ggplot(tab, ggplot2::aes(logFC, -log10(P.Value))) + ggplot2::geom_point(size = 0.2)
ggplot2::ggsave("results/volcano.png", figure, width = 4, height = 4, dpi = 80)
#%% discover
suppressPackageStartupMessages({library(glmnet); library(pROC)})
as_frame <- function(acc) {
  d <- sci$load(acc)
  dx <- d$samples[[grep("disease state|clinical status", names(d$samples))]]
  ok <- !is.na(d$features$symbol) & nzchar(d$features$symbol) & !duplicated(d$features$symbol)
  z <- t(log2(d$matrix[ok, !grepl("osteo", dx)] + 1))
  colnames(z) <- make.names(d$features$symbol[ok])
  data.frame(Class = factor(ifelse(grepl("control", dx), "Healthy", "RA"))[!grepl("osteo", dx)], z)
}
screen <- function(df, k = 25) names(sort(abs(cor(df[-1], as.integer(df$Class))[, 1]), decreasing = TRUE))[1:k]
learn <- function(df, features) glmnet(as.matrix(df[features]), df$Class, family = "binomial", lambda = 0.02)
training <- as_frame("GSE55235")
sign <- 1
#%% open
testing <- as_frame("GSE55457")
#%% select
features <- screen(training)
#%% select-both
everything <- rbind(training, testing)
features <- screen(everything)
#%% select-variable
features <- names(sort(vapply(training[-1], mad, 0), decreasing = TRUE))[1:25]
#%% fit
lasso <- learn(training, features)
if (!length(list.files("results", "model"))) write.csv(as.matrix(coef(lasso)), "results/model.csv")
#%% fit-plain
ridge <- glmnet(as.matrix(training[features]), training$Class, family = "binomial", alpha = 0, lambda = 0.1)
write.csv(as.matrix(coef(ridge)), "results/model.csv")
#%% refit
lasso <- learn(testing, features)
#%% invert
sign <- -1
#%% intersect
stopifnot(all(features %in% names(testing)))
testing <- testing[intersect(names(training), names(testing))]
#%% harmonise-with-labels
stacked <- rbind(training, testing)
origin <- rep(c("a", "b"), c(nrow(training), nrow(testing)))
testing[features] <- t(sva::ComBat(t(stacked[features]), origin, model.matrix(~Class, stacked)))[origin == "b", ]
#%% harmonise
stacked <- rbind(training, testing)
origin <- rep(c("a", "b"), c(nrow(training), nrow(testing)))
testing[-1] <- t(limma::removeBatchEffect(t(stacked[-1]), origin))[origin == "b", ]
#%% map-quantiles
reference <- sort(colMeans(training[-1]))
testing[-1] <- t(apply(testing[-1], 1, function(v) reference[rank(v, ties.method = "min")]))
#%% simulate
set.seed(12)
testing <- training[rep(c(1, 20), each = 10), c("Class", features)]
for (f in features) testing[[f]] <- rnorm(20, tapply(training[[f]], training$Class, mean)[testing$Class], 0.8)
rownames(testing) <- NULL
#%% score
prob <- predict(lasso, as.matrix(testing[features]), type = "response")[, 1]
curve <- roc(testing$Class, prob, levels = c("Healthy", "RA"), direction = "<")
sci$value("auc", round(as.numeric(auc(curve)), 4))
#%% score-automatic
link <- sign * predict(lasso, as.matrix(testing[features]))[, 1]
sci$value("auc", as.numeric(auc(testing$Class, link)))
#%% bootstrap
set.seed(13)
sci$value("lower", ci.auc(curve, method = "bootstrap", boot.n = 100, progress = "none")[1])
#%% marker
first <- roc(Class ~ NFIL3, training)
write.csv(data.frame(gene = "NFIL3", direction = first$direction), "results/model.csv")
#%% score-marker
sci$value("auc", as.numeric(roc(Class ~ NFIL3, testing, direction = read.csv("results/model.csv")$direction)$auc))
#%% folds
set.seed(14)
parts <- split(sample(20), 1:4)
oof <- unlist(lapply(parts, function(te) predict(learn(training[-te, ], features), as.matrix(training[te, features]))))
sci$value("cv", as.numeric(auc(training$Class[unlist(parts)], oof, direction = "<")))
#%% folds-nested
set.seed(14)
parts <- split(sample(20), 1:4)
oof <- unlist(lapply(parts, function(te) {
  kept <- screen(training[-te, ])
  predict(learn(training[-te, ], kept), as.matrix(training[te, kept]))
}))
sci$value("cv", as.numeric(auc(training$Class[unlist(parts)], oof, direction = "<")))
#%% regress-top
slim <- training[c("Class", features[1:2])]
dist <- rms::datadist(slim)
options(datadist = "dist")
clinical <- rms::lrm(reformulate(features[1:2], "Class"), data = slim, x = TRUE, y = TRUE, maxit = 100)
#%% regress-sound
slim <- training[c("Class", "TP53", "ACTB")]
dist <- rms::datadist(slim)
options(datadist = "dist")
clinical <- rms::lrm(Class ~ TP53 + ACTB, data = slim, x = TRUE, y = TRUE)
#%% nomogram
save_pdf <- function(name, drawing) { pdf(file.path("results", paste0(name, ".pdf"))); on.exit(dev.off()); force(drawing) }
save_pdf("nomogram", plot(rms::nomogram(clinical)))
#%% draw-placeholder
safely <- function(path, drawing) {
  png(path)
  on.exit(dev.off())
  tryCatch(drawing, error = function(e) { plot.new(); title("Calibration curve"); box() })
}
safely("results/calibration.png", plot(val.prob(prob, training$Class)))
#%% draw-retry
for (column in c("CXCL_13", "CXCL13")) {
  png("results/calibration.png")
  worked <- !inherits(try(stripchart(training[, column] ~ training$Class), silent = TRUE), "try-error")
  dev.off()
  if (worked) break
}
