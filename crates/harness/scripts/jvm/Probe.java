package swemill;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;

/** Each method of the project calls this first, while coverage is taken. */
public final class Probe {
    private static final boolean[] SEEN = new boolean[1 << 20];

    public static void reach(int number) {
        if (SEEN[number]) return;
        SEEN[number] = true;
        try (FileOutputStream out = new FileOutputStream("/tmp/.reached", true)) {
            out.write(Integer.toString(number).concat("\n").getBytes());
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
