test_that("adds two", {
  expect_equal(add(1, 2), 3)
})

test_that("halves", {
  expect_equal(half(2), 1)
})
