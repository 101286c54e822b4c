import static sums.Sums.add;
import org.junit.jupiter.api.Test;

class SumsTest {
    @Test
    void addsTwo() {
        assertEquals(3, add(1, 2));
    }

    @Test
    void halves() {
        assertEquals(1, half(2));
    }
}
