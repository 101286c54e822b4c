<?php

class SumsTest extends TestCase
{
    /** @dataProvider sums */
    public function testAddsTwo(): void
    {
        $this->assertSame(3, add(1, 2));
    }

    #[Test]
    public function halves(): void
    {
        $this->assertSame(1, half(2));
    }
}
