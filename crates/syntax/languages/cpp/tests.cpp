#include "sums.hpp"

TEST(Sums, AddsTwo) {
    EXPECT_EQ(add(1, 2), 3);
}

TEST_CASE("halves") {
    CHECK(half(2) == 1);
}
