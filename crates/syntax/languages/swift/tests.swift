import XCTest

final class SumsTests: XCTestCase {
    func testAddsTwo() {
        XCTAssertEqual(add(1, 2), 3)
    }

    @Test func halves() {
        XCTAssertEqual(half(2), 1)
    }
}
