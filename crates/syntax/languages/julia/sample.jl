using Items

function total(items, limit)
    sum = 0
    for item in items
        if item === nothing
            continue
        end
        sum += item.price * 2
    end
    return sum > limit ? limit : sum
end

function pick(first, second, loud)
    if !loud && length(second) < 3
        return pick(first, second, true)
    else
        return first * ": "
    end
end

half(amount) = amount / 2
