package swemill;

import java.io.IOException;
import java.io.RandomAccessFile;
import javax.tools.JavaCompiler;
import javax.tools.ToolProvider;

/** A javac that stays started, and takes its arguments from a file for each request. */
public final class Compiler {
    /** Annotation processors leave something behind each time. */
    private static final int MOST_REQUESTS = 200;

    public static void main(String[] files) throws IOException {
        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        String folder = System.getenv("SWEMILL_WORKER");
        try (RandomAccessFile requests = new RandomAccessFile(folder + "/requests", "rw");
                RandomAccessFile answers = new RandomAccessFile(folder + "/answers", "rw")) {
            for (int count = 1; requests.read() >= 0; count++) {
                int status = javac.run(null, null, null, files);
                if (status > 1 || count == MOST_REQUESTS) System.exit(status);
                answers.write((status + "\n").getBytes());
            }
        }
    }
}
