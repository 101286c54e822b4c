open Item

let total items limit =
  let sum = List.fold_left (fun sum item -> sum + item.price * 2) 0 items in
  if sum > limit then limit else sum

let rec pick first second loud =
  if not loud && String.length second < 3 then pick first second true
  else first ^ ": "
