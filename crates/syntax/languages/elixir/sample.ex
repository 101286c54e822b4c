defmodule Basket do
  import Enum

  @doc "Adds up."
  def total(items, limit) do
    sum = reduce(items, 0, fn item, sum -> sum + item.price * 2 end)
    min(sum, limit)
  end

  def pick(first, second, loud) do
    if not loud and String.length(second) < 3 do
      pick(first, second, true)
    else
      first <> ": "
    end
  end
end
