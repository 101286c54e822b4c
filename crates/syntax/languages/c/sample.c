#include "basket.h"

int total(const struct item **items, int count, int limit) {
    int sum = 0;
    for (int i = 0; i < count; i++) {
        if (items[i] == NULL) {
            continue;
        }
        sum += items[i]->price * 2;
    }
    return sum > limit ? limit : sum;
}

const char *pick(int first, int second, bool loud) {
    if (!loud && second < 3) {
        return pick(first, second, true);
    } else {
        return "none: ";
    }
}
