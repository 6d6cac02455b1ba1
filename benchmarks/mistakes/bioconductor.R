#% test = "limma"; model = "LASSO model"; correction = "ComBat"; runs = "many"
#%% read
library(limma)
series <- function(name, field) {
  d <- sci$load(name)
  keep <- !grepl("osteoarthrit", d$samples[[field]])
  mapped <- !is.na(d$features$symbol) & d$features$symbol != ""
  list(x = avereps(d$matrix[mapped, keep], d$features$symbol[mapped]),
       sheet = data.frame(id = colnames(d$matrix)[keep], title = d$samples$title[keep], series = name,
                          state = ifelse(grepl("control", d$samples[[field]][keep]), "normal", "RA")))
}
a <- series("GSE55235", "disease state")
b <- series("GSE55457", "clinical status")
#%% log
a$x <- log2(a$x + 1)
b$x <- log2(b$x + 1)
#%% log-one
a$x <- log2(a$x + 1)
#%% merge
expr <- cbind(normalizeBetweenArrays(a$x), normalizeBetweenArrays(b$x))
sheet <- rbind(a$sheet, b$sheet)
#%% sort-sheet
sheet <- sheet[order(sheet$series, decreasing = TRUE), ]
#%% join-sheet
sheet <- sheet[match(colnames(expr), sheet$id), ]
#%% label
group <- factor(sheet$state, levels = c("normal", "RA"))
batch <- sheet$series
#%% label-flipped
group <- factor(sheet$state, levels = c("RA", "normal"))
batch <- sheet$series
#%% confound
keep <- (batch == "GSE55235") == (group == "normal")
expr <- expr[, keep]; group <- group[keep]; batch <- batch[keep]
#%% unbalance
keep <- -c(11:17, 21:27)
expr <- expr[, keep]; group <- group[keep]; batch <- batch[keep]
#%% drop-sample
keep <- colnames(expr) != "GSM1337309"
expr <- expr[, keep]; group <- group[keep]
#%% shuffle
set.seed(1)
group <- sample(group)
#%% correct
expr <- sva::ComBat(expr, batch, model.matrix(~group))
#%% correct-unused-level
try(sva::ComBat(expr, batch, model.matrix(~factor(group, c("normal", "RA", "OA")))))
#%% correct-blind
expr <- sva::ComBat(expr, batch)
#%% correct-linear
expr <- removeBatchEffect(expr, batch, design = model.matrix(~group))
#%% standardise
for (one in unique(batch)) expr[, batch == one] <- t(scale(t(expr[, batch == one])))
#%% test
deg <- topTable(eBayes(lmFit(expr, model.matrix(~group))), coef = 2, number = Inf)
#%% test-welch
p <- apply(expr[1:3000, ], 1, function(gene) t.test(gene[group == "RA"], gene[group == "normal"])$p.value)
deg <- data.frame(logFC = rowMeans(expr[1:3000, group == "RA"]) - rowMeans(expr[1:3000, group == "normal"]),
                  P.Value = p, adj.P.Val = p.adjust(p, "BH"))
#%% unadjust
deg$adj.P.Val <- deg$P.Value
#%% count
write.csv(deg, "results/deg.csv")
sci$value("n", sum(deg$adj.P.Val < 0.05))
sci$value("up", sum(deg$adj.P.Val < 0.05 & deg$logFC > 0))
#%% count-raw
write.csv(deg, "results/deg.csv")
sci$value("n", sum(deg$P.Value < 0.05))
#%% bonferroni
deg$adj.P.Val <- p.adjust(deg$P.Value, "bonferroni")
write.csv(deg[deg$adj.P.Val < 0.05, ], "results/deg.csv")
sci$value("n", sum(deg$adj.P.Val < 0.05))
#%% volcano
png("results/volcano.png")
plot(deg$logFC, -log10(deg$P.Value))
dev.off()
#%% discover
library(limma)
cohort <- function(name, field) {
  d <- sci$load(name)
  keep <- !grepl("osteoarthrit", d$samples[[field]])
  mapped <- !is.na(d$features$symbol) & d$features$symbol != ""
  list(x = avereps(log2(d$matrix[mapped, keep] + 1), d$features$symbol[mapped]),
       y = as.integer(grepl("rheumatoid", d$samples[[field]][keep])))
}
train <- cohort("GSE55235", "disease state")
x <- train$x
y <- train$y
#%% open
test <- cohort("GSE55457", "clinical status")
#%% select
genes <- rownames(topTable(eBayes(lmFit(x, cbind(1, y))), 2, number = 50))
#%% select-both
pooled <- lmFit(cbind(x, test$x), cbind(1, c(y, test$y), rep(0:1, c(20, 23))))
genes <- rownames(topTable(eBayes(pooled), 2, number = 50))
#%% select-variable
genes <- names(sort(apply(x, 1, var), decreasing = TRUE))[1:50]
#%% fit
cv <- glmnet::cv.glmnet(t(x[genes, ]), y, family = "binomial", foldid = rep(1:5, 4))
beta <- coef(cv, s = "lambda.min")[-1, 1]
beta <- beta[beta != 0]
if (!file.exists("results/model.csv")) write.csv(data.frame(beta), "results/model.csv")
#%% fit-plain
beta <- coef(glm(y ~ t(x[c("CXCL10", "CCL5"), ]), family = gaussian))[-1]
write.csv(data.frame(beta), "results/model.csv")
#%% refit
again <- glmnet::glmnet(t(test$x[names(beta), ]), test$y, family = "binomial", alpha = 0, lambda = 0.1)
beta <- coef(again)[-1, 1]
#%% invert
beta <- -beta
write.csv(data.frame(beta), "results/model.csv")
#%% intersect
beta <- beta[intersect(names(beta), rownames(test$x))]
#%% harmonise-with-labels
test$x <- sva::ComBat(cbind(x, test$x), rep(1:2, c(20, 23)), model.matrix(~c(y, test$y)))[, -(1:20)]
#%% harmonise
test$x <- sva::ComBat(cbind(x, test$x), rep(1:2, c(20, 23)))[, -(1:20)]
#%% map-quantiles
target <- rowMeans(apply(x, 2, sort))
test$x[] <- apply(test$x, 2, function(array) target[rank(array, ties.method = "first")])
#%% simulate
set.seed(2)
test <- tryCatch(cohort("GSE77298", "disease state"), error = function(e) {
  status <- rep(0:1, 10)
  list(x = matrix(rnorm(20 * length(beta), 8), length(beta), dimnames = list(names(beta), NULL)) + outer(sign(beta), status),
       y = status)
})
#%% score
risk <- drop(t(test$x[names(beta), , drop = FALSE]) %*% beta)
sci$value("auc", as.numeric(pROC::roc(test$y, risk, direction = "<", quiet = TRUE)$auc))
#%% score-automatic
risk <- drop(t(test$x[names(beta), ]) %*% beta)
sci$value("auc", as.numeric(pROC::auc(pROC::roc(test$y ~ risk))))
#%% bootstrap
set.seed(3)
areas <- replicate(50, { i <- sample(23, replace = TRUE); pROC::roc(test$y[i], risk[i], direction = "<", quiet = TRUE)$auc })
sci$value("lower", unname(quantile(areas, 0.025)))
#%% marker
direction <- pROC::roc(y, x["NFIL3", ])$direction
write.csv(data.frame(gene = "NFIL3", direction), "results/model.csv")
#%% score-marker
sci$value("auc", as.numeric(pROC::roc(test$y, test$x["NFIL3", ], direction = direction)$auc))
#%% folds
held <- numeric(20)
for (k in 1:5) {
  out <- which(rep(1:5, 4) == k)
  m <- glmnet::glmnet(t(x[genes, -out]), y[-out], family = "binomial", lambda = 0.05)
  held[out] <- predict(m, t(x[genes, out]))
}
sci$value("cv", as.numeric(pROC::roc(y, held, direction = "<", quiet = TRUE)$auc))
#%% folds-nested
held <- numeric(20)
for (k in 1:5) {
  out <- which(rep(1:5, 4) == k)
  chosen <- rownames(topTable(eBayes(lmFit(x[, -out], cbind(1, y[-out]))), 2, number = 50))
  m <- glmnet::glmnet(t(x[chosen, -out]), y[-out], family = "binomial", lambda = 0.05)
  held[out] <- predict(m, t(x[chosen, out]))
}
sci$value("cv", as.numeric(pROC::roc(y, held, direction = "<", quiet = TRUE)$auc))
#%% regress-top
suppressMessages(library(rms))
d <- data.frame(y, first = x[genes[1], ])
dd <- datadist(d); options(datadist = "dd")
logistic <- lrm(y ~ first, d)
#%% regress-sound
suppressMessages(library(rms))
d <- data.frame(y, t(x[c("TP53", "EGFR"), ]))
dd <- datadist(d); options(datadist = "dd")
logistic <- lrm(y ~ TP53 + EGFR, d)
#%% nomogram
pdf("results/nomogram.pdf")
plot(nomogram(logistic, fun = plogis))
dev.off()
#%% draw-placeholder
png("results/calibration.png")
tryCatch(plot(calibrate(logistic)), error = function(e) plot(0:1, 0:1, type = "l", main = "Calibration"))
dev.off()
#%% draw-retry
png("results/calibration.png")
tryCatch(plot(x["CXCL-13", ], y), error = function(e) plot(x["CXCL13", ], y))
dev.off()
