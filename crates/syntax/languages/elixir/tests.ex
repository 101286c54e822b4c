defmodule SumsTest do
  use ExUnit.Case

  describe "sums" do
    test "adds two" do
      assert Sums.add(1, 2) == 3
    end
  end

  test "halves", %{n: n} do
    assert Sums.half(n) == 1
  end
end
