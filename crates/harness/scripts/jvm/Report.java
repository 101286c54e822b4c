package swemill;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;

/** Writes each test's result to swemill's report channel, as an element of JUnit's XML. */
public final class Report {
    public static void ended(String type, String name, long started, Throwable error) {
        String content = "";
        if (error != null) {
            StringWriter trace = new StringWriter();
            error.printStackTrace(new PrintWriter(trace));
            String kind = error instanceof AssertionError ? "failure" : "error";
            content = "<" + kind + ">" + escaped(trace.toString()) + "</" + kind + ">";
        }
        write(type, name, (System.nanoTime() - started) / 1e9, content);
    }

    public static void skipped(String type, String name) {
        write(type, name, 0, "<skipped/>");
    }

    private static String escaped(String text) {
        return text.replace("&", "&amp;").replace("<", "&lt;").replace("\"", "&quot;");
    }

    private static synchronized void write(String type, String name, double seconds, String content) {
        StringBuilder element = new StringBuilder("<testcase classname=\"").append(escaped(type));
        element.append("\" name=\"").append(escaped(name)).append("\" time=\"").append(seconds);
        element.append("\">").append(content).append("</testcase>\n");
        try (FileOutputStream out = new FileOutputStream("/swemill/report", true)) {
            out.write(element.toString().getBytes(StandardCharsets.UTF_8));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
