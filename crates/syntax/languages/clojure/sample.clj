(ns shop.basket)

(defn total
  "Adds up."
  [items limit]
  (let [sum (reduce + 0 (map #(* (:price %) 2) items))]
    (if (> sum limit) limit sum)))

(defn pick [left right loud]
  (if (and (not loud) (< (count right) 3))
    (pick left right true)
    (str left ": ")))
