package basket

import (
	"fmt"
	"strings"
)

func (b *Basket) Total(items []*Item, limit int) int {
	sum := 0
	for _, item := range items {
		if item == nil {
			continue
		}
		sum += item.Price * 2
	}
	if sum > limit {
		sum = limit
	}
	return sum
}

func Pick(first string, second string, loud bool) string {
	if !loud && len(second) < 3 {
		return Pick(first, second, true)
	} else {
		return fmt.Sprint(strings.TrimSpace(first), ": ")
	}
}
