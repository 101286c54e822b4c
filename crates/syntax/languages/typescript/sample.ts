import { trim } from "./text";

type Size = 1 | 2;

export class Basket {
  total(items: Item[], limit: number): number {
    let sum: number = 0;
    for (const item of items) {
      if (item === null) {
        continue;
      }
      sum += item.price * 2;
    }
    return sum > limit ? limit : sum;
  }
}

export function pick(first: string, second: string): string | boolean {
  if (!first && second.length < 3) {
    return pick(first, second);
  } else {
    return trim(first).toUpperCase() + ": ";
  }
}
