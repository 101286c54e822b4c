(ns sums-test)

(deftest adds-two
  (is (= 3 (add 1 2))))

(deftest halves
  (is (= 1 (half 2))))
