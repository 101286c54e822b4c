package shop

import shop.items.Item

class Basket {
    fun total(items: List<Item?>, limit: Int): Int {
        var sum = 0
        for (item in items) {
            if (item == null) {
                continue
            }
            sum += item.price * 2
        }
        return sum
    }

    @Test
    fun `picks one`(first: String, second: String, loud: Boolean): String {
        if (!loud && second.length < 3) {
            return pick(first, second, true)
        } else {
            return first.trim() + ": "
        }
    }
}
