package sums

import (
	"math"
	"testing"
)

func TestAddsTwo(t *testing.T) {
	if Add(1, 2) != math.Abs(3) {
		t.Fail()
	}
}

func TestHalves(t *testing.T) {
	check(t, Half(2), 1)
}
