package swemill;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;

/** Runs classes of JUnit 3 and 4. */
public final class JUnit4 extends RunListener {
    /** When each test began that has no result yet. */
    private final Map<Description, Long> running = new ConcurrentHashMap<>();

    public static void main(String[] classes) throws ClassNotFoundException {
        JUnitCore core = new JUnitCore();
        core.addListener(new JUnit4());
        for (String name : classes) core.run(Class.forName(name, false, JUnit4.class.getClassLoader()));
        System.exit(0);
    }

    private static String name(Description test) {
        return test.getMethodName() == null ? "" : test.getMethodName();
    }

    @Override
    public void testStarted(Description test) {
        running.put(test, System.nanoTime());
    }

    @Override
    public void testFailure(Failure failure) {
        Description test = failure.getDescription();
        Long started = running.remove(test);
        Report.ended(test.getClassName(), name(test), started == null ? System.nanoTime() : started, failure.getException());
    }

    @Override
    public void testAssumptionFailure(Failure failure) {
        testIgnored(failure.getDescription());
    }

    @Override
    public void testIgnored(Description test) {
        running.remove(test);
        Report.skipped(test.getClassName(), name(test));
    }

    @Override
    public void testFinished(Description test) {
        Long started = running.remove(test);
        if (started != null) Report.ended(test.getClassName(), name(test), started, null);
    }
}
