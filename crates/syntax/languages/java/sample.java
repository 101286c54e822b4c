package shop;

import java.util.List;

class Basket {
    int total(List<Item> items, int limit) {
        int sum = 0;
        for (Item item : items) {
            if (item == null) {
                continue;
            }
            sum += item.price * 2;
        }
        return sum > limit ? limit : sum;
    }

    @Deprecated
    String pick(String first, String second, boolean loud) {
        if (!loud && second.length() < 3) {
            return pick(first, second, true);
        } else {
            return first.trim() + ": ";
        }
    }
}
