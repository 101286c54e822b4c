import { trim } from "./text.js";

class Basket extends Store {
  total(items, limit) {
    let sum = 0;
    for (const item of items) {
      if (item === null) {
        continue;
      }
      sum += item.price * 2;
    }
    return sum > limit ? limit : sum;
  }

  label(name) {
    return trim(name).toUpperCase() + ": ";
  }
}

const pick = (first, second) => {
  if (!first && second < 3) {
    return join(first, second);
  } else {
    return true;
  }
};
