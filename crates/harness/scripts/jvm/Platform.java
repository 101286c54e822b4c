package swemill;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs classes on the JUnit Platform. */
public final class Platform implements TestExecutionListener {
    private final Map<String, Long> started = new ConcurrentHashMap<>();
    private TestPlan plan;

    public static void main(String[] classes) {
        LauncherDiscoveryRequestBuilder request = LauncherDiscoveryRequestBuilder.request();
        for (String name : classes) request.selectors(DiscoverySelectors.selectClass(name));
        LauncherFactory.create().execute(request.build(), new Platform());
        System.exit(0);
    }

    private String type(TestIdentifier test) {
        Object source = test.getSource().orElse(null);
        if (source instanceof MethodSource) return ((MethodSource) source).getClassName();
        if (source instanceof ClassSource) return ((ClassSource) source).getClassName();
        return plan.getParent(test).map(this::type).orElse("");
    }

    @Override
    public void testPlanExecutionStarted(TestPlan plan) {
        this.plan = plan;
    }

    @Override
    public void executionStarted(TestIdentifier test) {
        started.put(test.getUniqueId(), System.nanoTime());
    }

    @Override
    public void executionSkipped(TestIdentifier test, String reason) {
        if (test.isTest()) Report.skipped(type(test), test.getLegacyReportingName());
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        if (result.getStatus() == TestExecutionResult.Status.ABORTED) {
            executionSkipped(test, "");
        } else if (test.isTest() || result.getStatus() == TestExecutionResult.Status.FAILED) {
            Report.ended(type(test), test.getLegacyReportingName(), started.get(test.getUniqueId()), result.getThrowable().orElse(null));
        }
    }
}
