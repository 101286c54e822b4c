local sums = require("sums")

describe("sums", function()
  it("adds two", function()
    assert.are.equal(3, sums.add(1, 2))
  end)

  it("halves", function()
    assert.are.equal(1, sums.half(2))
  end)
end)
