import 'item.dart';

class Basket {
  int total(List<Item?> items, int limit) {
    var sum = 0;
    for (final item in items) {
      if (item == null) {
        continue;
      }
      sum += item.price * 2;
    }
    return sum > limit ? limit : sum;
  }
}

String pick(String first, String second, bool loud) {
  if (!loud && second.length < 3) {
    return pick(first, second, true);
  } else {
    return first.trim() + ': ';
  }
}
