class SumsSuite extends munit.FunSuite {
  test("adds two") {
    assertEquals(add(1, 2), 3)
  }

  "it" should "halves" in {
    assert(half(2) == 1)
  }
}
