#include "sums.h"

static void test_adds_two(void) {
    assert(add(1, 2) == 3);
}

TEST(Sums, halves) {
    assert(half(2) == 1);
}
