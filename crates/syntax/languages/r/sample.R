total <- function(items, limit) {
  sum <- 0
  for (item in items) {
    if (is.null(item)) {
      next
    }
    sum <- sum + item$price * 2
  }
  min(sum, limit)
}

pick <- function(first, second, loud) {
  if (!loud && nchar(second) < 3) {
    pick(first, second, TRUE)
  } else {
    paste0(first, ": ")
  }
}
