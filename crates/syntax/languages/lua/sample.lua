local basket = {}

function basket.total(items, limit)
  local sum = 0
  for _, item in ipairs(items) do
    if item.price == nil then
      break
    end
    sum = sum + item.price * 2
  end
  return math.min(sum, limit)
end

local function pick(first, second, loud)
  if not loud and #second < 3 then
    return pick(first, second, true)
  else
    return first:upper() .. ": "
  end
end

return basket
