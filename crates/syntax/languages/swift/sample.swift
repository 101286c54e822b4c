import Foundation

struct Basket {
    func total(items: [Item], limit: Int) -> Int {
        var sum = 0
        for item in items {
            if item.isSold {
                continue
            }
            sum += item.price * 2
        }
        return sum > limit ? limit : sum
    }

    func pick(_ first: String, _ second: String, _ loud: Bool) -> String {
        if !loud && second.count < 3 {
            return pick(first, second, true)
        } else {
            return first + ": "
        }
    }
}
