import kotlin.test.Test

class SumsTest {
    @Test
    fun `adds two`() {
        assertEquals(3, add(1, 2))
    }

    @Test
    fun halves() {
        assertEquals(1, half(2))
    }
}
