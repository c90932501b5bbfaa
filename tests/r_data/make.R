# Writes the files beside it, all invented: Rscript make.R
ids <- paste0("s", 1:12)
y <- 1:12 + 0.5
frame <- data.frame(
  y = y, real = c(NA, 2:12 / 4), whole = c(1L, NA, 3:12), flag = c(TRUE, FALSE, NA), grade = factor(c(3, 1, 3, NA, 1, 1)),
  town = c(iconv("Zürich", "UTF-8", "latin1"), "Zürich", "Bern", "Bern", NA, "Bern"),
  day = as.Date("2020-01-30") + c(0:10, NA), wait = as.difftime(1:12, units = "weeks"), row.names = ids
)
frame$nir <- I(matrix(1:24, 12, dimnames = list(NULL, c("900", "902"))))
frame$tags <- as.list(1:12)
saveRDS(frame, "frame.rds")
tibble <- data.frame(id = rev(ids), y = rev(y), g = 12:1, g = (12:1)^2, check.names = FALSE)
tibble$code <- as.character(c(NA, 1:11)) # R stores the numbers, and makes the text only when it is asked for.
saveRDS(structure(tibble, class = c("tbl_df", "tbl", "data.frame")), "tibble.rds", compress = "xz")
counts <- matrix(0:35 %% 5L, 3, dimnames = list(c("a", "b", "c"), ids))
study <- list(x = unname(t(counts)), y = y)
sparse <- Matrix::Matrix(counts, sparse = TRUE)
pheno <- frame[12:1, "y", drop = FALSE]
set <- methods::setClass("Assays", representation(values = "matrix"))(values = counts)
save(counts, study, sparse, pheno, set, file = "study.RData")
