const { add, half } = require("../lib");

describe("sums", () => {
  it("adds two", function () {
    expect(add(1, 2)).toBe(3);
  });

  test.each([2])('halves', (n) => {
    expect(half(n)).toBe(1);
  });
});
