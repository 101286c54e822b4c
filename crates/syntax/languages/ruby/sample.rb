require "store"

class Basket < Store
  def total(items, limit)
    sum = 0
    items.each do |item|
      next if item.nil?
      sum += item.price * 2
    end
    sum > limit ? limit : sum
  end

  def pick(first, second, loud)
    if !loud && second.length < 3
      pick(first, second, true)
    else
      first.strip + ": "
    end
  end
end
