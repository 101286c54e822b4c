#include "basket.hpp"

namespace shop {

int Basket::total(const std::vector<Item*>& items, int limit) const {
    int sum = 0;
    for (const auto& item : items) {
        if (item == nullptr) {
            continue;
        }
        sum += item->price * 2;
    }
    return sum > limit ? limit : sum;
}

std::string pick(int first, int second, bool loud) {
    if (!loud && second < 3) {
        return pick(first, second, true);
    } else {
        return "none: ";
    }
}

}
