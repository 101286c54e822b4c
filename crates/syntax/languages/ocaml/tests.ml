let test_adds_two () =
  assert (Sums.add 1 2 = 3)

let%test "halves" =
  Sums.half 2 = 1
