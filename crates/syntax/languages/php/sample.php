<?php

use Shop\Store;

class Basket extends Store
{
    public function total(array $items, int $limit): int
    {
        $sum = 0;
        foreach ($items as $item) {
            if ($item === null) {
                continue;
            }
            $sum += $item->price * 2;
        }
        return $sum > $limit ? $limit : $sum;
    }
}

function pick($first, $second, $loud)
{
    if (!$loud && strlen($second) < 3) {
        return pick($first, $second, true);
    } else {
        return trim($first) . ': ';
    }
}
