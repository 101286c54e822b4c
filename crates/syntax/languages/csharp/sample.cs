using System.Collections.Generic;

namespace Shop
{
    class Basket
    {
        int Total(List<Item> items, int limit)
        {
            int sum = 0;
            foreach (var item in items)
            {
                if (item == null)
                {
                    continue;
                }
                sum += item.Price * 2;
            }
            return sum > limit ? limit : sum;
        }

        [Obsolete]
        string Pick(string first, string second, bool loud)
        {
            if (!loud && second.Length < 3)
            {
                return Pick(first, second, true);
            }
            else
            {
                return first.Trim() + ": ";
            }
        }
    }
}
