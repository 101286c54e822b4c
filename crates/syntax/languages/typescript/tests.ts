import { add, half } from "../lib";

describe("sums", () => {
  it("adds two", async () => {
    expect(add(1, 2)).toBe(3);
  });

  it(`halves`, () => {
    expect(half(2)).toBe(1);
  });
});
