package shop

import shop.items.Item

object Basket {
  def total(items: List[Item], limit: Int): Int = {
    var sum = 0
    for (item <- items) {
      if (item.isSold) {
        sum += item.price * 2
      }
    }
    sum
  }

  def pick(first: String, second: String, loud: Boolean): String = {
    if (!loud && second.length < 3) {
      pick(first, second, true)
    } else {
      first.trim() + ": "
    }
  }
}
