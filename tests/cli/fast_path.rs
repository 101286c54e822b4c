//! `--confirm audit` gives the labels of cold runs, and says so where it did not.

use serde_json::{Value, json};
use swemill_task::Confirmation;

use crate::project::{Project, STAYING, lines, python_recipe, text, texts};

/// Each task's id, labels and failing tests.
fn labels(project: &Project) -> Vec<Value> {
    let label = |it: &Value| json!([it["instance_id"], it["labels"], it["FAIL_TO_PASS"]]);
    project.tasks().iter().map(label).collect()
}

fn python(name: &str) -> Project {
    let project = Project::fixture("warm_traps", name);
    project.write("../recipe.toml", python_recipe(""));
    project
}

/// Runs both paths on one set-up, and returns what the fast one printed.
fn same_on_both_paths(project: &Project, name: &str) -> Value {
    project.json(&["setup", "repo", "--recipe", "recipe.toml"]);
    let cold = project.duplicate(name);
    let outcome = project.run_provers(Confirmation::Audit);
    cold.run_provers(Confirmation::Full);
    assert_eq!(labels(project), labels(&cold), "{outcome}");
    assert!(cold.tasks().iter().all(|task| task["confirmed"] == "full"));
    outcome
}

/// Holds the tasks of `run` against one cold run of each candidate.
fn same_as_one_cold_run(project: &Project) -> Value {
    project.json(&["setup", "repo"]);
    let outcome = project.run_provers(Confirmation::Audit);
    let sorted = |rows: Vec<Value>, field: &str| {
        let mut lists = Vec::from_iter(rows.iter().map(|it| it[field].to_string()));
        lists.retain(|list| list != "null");
        lists.sort();
        lists
    };
    let cold = sorted(project.json(&["label", "repo"]), "failing");
    assert_eq!(sorted(project.tasks(), "FAIL_TO_PASS"), cold, "{outcome}");
    assert_eq!(outcome["audit"]["mismatches"], json!([]));
    // A busy machine can hold up a run, which then falls back.
    assert!(outcome["audit"]["fell_back"].as_u64() < outcome["audit"]["fast"].as_u64());
    outcome
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn constants_caches_fixtures_subprocesses_and_order_get_the_labels_of_cold_runs() {
    let project = python("traps");
    let outcome = same_on_both_paths(&project, "traps_cold");
    let audit = &outcome["audit"];
    assert_eq!((&audit["mismatches"], &audit["fell_back"]), (&json!([]), &json!(0)));
    assert!(audit["audited"].as_u64() >= Some(10) && outcome["rejected"]["timeout"].is_u64());
    let tasks = project.tasks();
    for (entity, failing) in [("percent", 1), ("fee", 2), ("stock", 2), ("receipt", 1), ("sell", 1)]
    {
        let is_it = |task: &&Value| {
            task["meta"]["origin"]["entity"] == entity && task["confirmed"] == "audit"
        };
        let counts =
            Vec::from_iter(tasks.iter().filter(is_it).map(|it| texts(&it["FAIL_TO_PASS"]).len()));
        assert!(counts.contains(&failing), "{entity}: {counts:?}");
    }
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn project_that_is_a_plugin_of_pytest_gets_the_labels_of_cold_runs() {
    let project = Project::empty("plugin");
    let manifest =
        "[project]\nname = 'fees'\nversion = '1'\nentry-points.pytest11 = { fees = 'fees' }\n";
    let source = "import pytest\n\n\ndef base(days):\n    return days + 3\n\n\nLEAST = base(1)\n\n\n\
                  @pytest.fixture\ndef fee():\n    return lambda days: LEAST + days * 2\n";
    let tests = "import fees\n\n\ndef test_base():\n    assert fees.base(5) == 8\n\n\n\
                 def test_fee(fee):\n    assert fee(7) == 18\n\n\ndef test_one():\n    pass\n\n\n\
                 def test_two():\n    pass\n";
    project.write("pyproject.toml", manifest);
    project.write("fees.py", source);
    project.write("test_fees.py", tests);
    same_as_one_cold_run(&project);
}

/// With its till and no tests.
fn bare_shop(name: &str) -> Project {
    let project = python(name);
    for file in
        ["src/shop/rates.py", "tests/conftest.py", "tests/test_rates.py", "tests/test_till.py"]
    {
        project.write(file, "");
    }
    project
}

#[test]
fn test_that_fails_only_where_it_is_traced_does_not_cost_the_fast_path() {
    let project = bare_shop("traced");
    let source = "import os\n\n\ndef total(price, count):\n    return price * count + os.getpid()\n\n\n\
                  def spare(price):\n    return price - 1\n";
    project.write("src/shop/till.py", source);
    let tests = "import sys, time\nfrom unittest import mock\nfrom shop import till\n\n\n\
                 def test_total():\n    time.sleep(0.03)\n    with mock.patch('os.getpid', side_effect=[2]):\n        \
                 assert till.total(5, 3) == 17\n\n\ndef test_is_not_traced():\n    \
                 assert not sys.gettrace() and not (hasattr(sys, 'monitoring') and sys.monitoring.get_tool(4))\n";
    project.write("tests/test_till.py", [tests, STAYING].concat());
    let outcome = project.json(&["run", "repo", "--family=mutate", "--tasks=1"]).remove(0);
    assert!(outcome["audit"]["fast"].as_u64() > Some(0), "{outcome}");
    assert_eq!(outcome["audit"]["mismatches"], json!([]));
}

#[test]
fn test_that_fails_for_want_of_cleaning_up_is_among_the_failures() {
    let project = bare_shop("uncleaned");
    project.write("src/shop/till.py", "def total(price, count):\n    return price * count + 2\n");
    let tests = "import time\nfrom shop import till\n\nOPEN = []\n\n\ndef test_total():\n    time.sleep(0.03)\n    OPEN.append(1)\n    \
                 assert till.total(5, 3) == 17\n    assert till.total(9, 4) == 38\n    OPEN.pop()\n\n\n\
                 def test_closed():\n    assert not OPEN\n\n\n";
    let tidy = "from shop import till\n\n\ndef test_more():\n    assert till.total(12, 7) == 86\n    \
                assert till.total(31, 6) == 188\n    assert till.total(45, 8) == 362\n";
    project.write("tests/test_tidy.py", tidy);
    project.write("tests/test_order.py", [tests, STAYING].concat());
    let outcome = project.json(&["run", "repo", "--family=mutate", "--tasks=1"]).remove(0);
    assert_eq!(outcome["audit"]["mismatches"], json!([]));
    let failing = [
        "tests/test_order.py::test_closed",
        "tests/test_order.py::test_total",
        "tests/test_tidy.py::test_more",
    ];
    assert_eq!(texts(&project.tasks()[0]["FAIL_TO_PASS"]), failing);
}

#[test]
fn cache_that_loading_opens_is_put_back_for_each_fork_and_pytest_stays_started() {
    let project = bare_shop("cache");
    let source = "import os, sqlite3\n\nCACHE = sqlite3.connect(os.path.expanduser('~/sums.db'), isolation_level=None)\n\
                  CACHE.execute('pragma journal_mode=wal')\nCACHE.execute('create table if not exists sums (key primary key, value)')\n\n\n\
                  def cached(key, value):\n    CACHE.execute('insert or ignore into sums values (?, ?)', (str(key), value))\n    \
                  return CACHE.execute('select value from sums where key = ?', (str(key),)).fetchone()[0]\n";
    project.write("tests/cache.py", source);
    project.write("src/shop/till.py", "def total(price, count):\n    return price * count + 2\n");
    let tests = "import time\nfrom cache import cached\nfrom shop import till\n\n\ndef total(*key):\n    \
                 return cached(key, till.total(*key))\n\n\ndef test_total():\n    time.sleep(0.03)\n    \
                 assert total(5, 3) == 17\n    assert total(9, 4) == 38\n    assert total(31, 6) == 188\n\n\n";
    project.write("tests/test_till.py", [tests, STAYING].concat());
    let output = project.output(&[
        "--verbose",
        "--json",
        "run",
        "repo",
        "--family=mutate",
        "--tasks=1",
        "--jobs=1",
    ]);
    let log = String::from_utf8_lossy(&output.stderr);
    assert_eq!(texts(&project.tasks()[0]["FAIL_TO_PASS"]), ["tests/test_till.py::test_total"]);
    let (forks, starts) = (log.matches(": forked").count(), log.matches("started pytest").count());
    assert!(forks > 8 && starts <= 3, "{log}");
}

#[test]
fn copies_whose_results_depend_on_their_order_are_not_kept() {
    let project = bare_shop("shared_state");
    let source = "SOLD = set()\n\n\ndef sell(item, price):\n    SOLD.add(item)\n    return len(SOLD) * 100 + price\n";
    project.write("src/shop/till.py", source);
    let test = "from shop import till\n\n\ndef test_sell():\n    assert till.sell(25, 17) == 117\n";
    project.write("tests/test_till.py", [test, STAYING].concat());
    project.output(&["run", "repo", "--family=mutate", "--candidates=4"]);
    // In most orders the right code would fail some of them.
    let funnel = project.json(&["status"]).remove(0).to_string();
    assert!(project.tasks().is_empty() && funnel.contains("no_held_out_check"), "{funnel}");
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn copies_of_an_inherited_test_hold_in_a_class_that_overrides_it() {
    let project = bare_shop("inherited");
    let terms = String::from_iter((2..12).map(|it| format!("    total += price * {it} - count\n")));
    let source = format!("def total(price, count):\n    total = 1\n{terms}    return total\n");
    project.write("src/shop/till.py", source);
    let base = "import time\nfrom shop import till\n\n\nclass Common:\n    def test_total(self):\n        \
                time.sleep(0.03)\n        assert self.is_open\n        assert till.total(5, 3) == 296\n        \
                assert till.total(9, 4) == 546\n        assert till.total(12, 7) == 711\n";
    project.write("tests/common.py", base);
    let heir = |name: &str, body: &str| {
        format!("from common import Common\n\n\nclass Test{name}(Common):\n    {body}\n")
    };
    project.write("tests/test_open.py", heir("Open", "is_open = True"));
    let closed = "is_open = False\n\n    def test_total(self):\n        pass\n\n    def test_more(self):\n        pass";
    project.write("tests/test_closed.py", heir("Closed", closed));
    project.output(&["run", "repo", "--family=mutate", "--candidates=14"]);
    // Every copy fails in the second class, and a task that had one would not pay its gold patch.
    let funnel = project.json(&["status"]).remove(0).to_string();
    assert!(project.tasks().is_empty() && funnel.contains("no_decoy"), "{funnel}");
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn program_that_opens_no_source_is_not_run_for_every_edit() {
    let project = bare_shop("programs");
    let source = "def total(price, count):\n    return price * count + 2\n";
    project.write("src/shop/till.py", source);
    project.write("src/shop/rates.py", source);
    let rejections = |command: &str| {
        let tests = format!(
            "import subprocess, sys, time\nfrom shop import till\n\n\ndef test_total():\n    time.sleep(0.03)\n    \
             assert till.total(5, 3) == 17\n\n\ndef test_program():\n    subprocess.run({command}, check=True)\n"
        );
        project.write("tests/test_till.py", tests);
        project.json(&["setup", "repo", "--recipe", "recipe.toml"]);
        project.run_provers(Confirmation::Audit)["rejected"].clone()
    };
    assert!(rejections("['echo', 'a']")["not_reached"].is_u64());
    let python = "[sys.executable, '-c', 'from shop import rates; assert rates.total(2, 4) == 10']";
    assert!(rejections(python)["not_reached"].is_null());
}

#[test]
fn leaked_state_is_found_by_the_audit_repaired_and_shown() {
    let project = bare_shop("leaked");
    // The second test passes alone and reaches no source, so only a whole run sees it fail.
    let tests = "import time\nfrom shop import till\n\n\ndef test_sale():\n    time.sleep(0.03)\n    till.sell(5)\n\n\n\
                 def test_sales_are_right():\n    assert set(till.SALES) <= {4}\n";
    project.write("tests/test_order.py", tests);
    let outcome = same_on_both_paths(&project, "leaked_cold");
    let [mismatch] = &outcome["audit"]["mismatches"].as_array().unwrap()[..] else {
        panic!("{outcome}")
    };
    assert!(
        mismatch["kind"] == "forked" && text(&mismatch["detail"]).contains("test_sales_are_right")
    );
    assert!(outcome["rejected"]["not_reached"].as_u64() >= Some(5) && project.tasks().len() > 1);
    let status = String::from_utf8(project.output(&["status"]).stdout).unwrap();
    assert!(status.contains("Mismatch at src/shop/till.py:5"), "{status}");
}

#[test]
fn failure_that_only_the_audits_run_has_is_no_mismatch() {
    let project = bare_shop("unlucky");
    let source = "def total(price):\n    return price\n\n\ndef spare(price):\n    price = price * 1000\n    return price\n";
    project.write("src/shop/till.py", source);
    // It fails for an edit that shortens the file, and only under the first of the seeds.
    let tests = format!(
        "import os, time\nfrom shop import till\n\n\ndef test_total():\n    time.sleep(0.03)\n    till.total(5)\n\n\n\
         def test_luck():\n    till.total(7)\n    assert os.path.getsize(till.__file__) >= {} or os.environ['PYTHONHASHSEED'] != '0'\n",
        source.len()
    );
    project.write("tests/test_till.py", tests + STAYING);
    project.refusal(&["run", "repo", "--family=mutate"], 1);
    let status = project.json(&["status"]).remove(0);
    assert!(status["rejected"]["flaky"].is_u64(), "{status}");
    assert_eq!(status["audit"]["mismatches"], json!([]));
}

#[test]
fn failures_that_spread_to_another_file_cost_only_the_bugs_a_cold_run() {
    let project = bare_shop("spread");
    let source = "OPEN = []\n\n\ndef total(price, count):\n    spare = price - 1\n    return price * count + 2\n";
    project.write("src/shop/till.py", source);
    let tests = "import time\nfrom shop import till\n\n\ndef test_total():\n    time.sleep(0.03)\n    till.OPEN.append(1)\n    \
                 assert till.total(5, 3) == 17\n    till.OPEN.pop()\n";
    project.write("tests/test_a.py", tests);
    let closed = "from shop import till\n\n\ndef test_closed():\n    assert not till.OPEN\n";
    project.write("tests/test_b.py", [closed, STAYING].concat());
    let outcome = same_on_both_paths(&project, "spread_cold");
    let audit = &outcome["audit"];
    let kinds =
        Vec::from_iter(audit["mismatches"].as_array().unwrap().iter().map(|it| &it["kind"]));
    assert_eq!(kinds, ["failing_tests"], "{outcome}");
    // The edits of `spare` fail nothing, and are still decided in a fork.
    let harmless = outcome["rejected"]["no_test_fails"].as_u64().unwrap();
    assert!(harmless > 1 && audit["fast"].as_u64() > Some(harmless), "{outcome}");
    let tasks = project.tasks();
    assert!(tasks.len() > 1 && tasks.iter().all(|it| texts(&it["FAIL_TO_PASS"]).len() == 2));
}

#[test]
fn switched_rust_gets_the_labels_of_cold_runs_with_constants_and_examples() {
    let project = Project::fixture("warm_crate", "switched_rust");
    let outcome = same_as_one_cold_run(&project);
    assert!(outcome["rejected"]["not_reached"].is_u64() && outcome["tasks"].as_u64() >= Some(5));
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn rust_edit_that_leaves_a_function_to_its_unit_test_gives_no_task_and_no_mismatch() {
    let project = Project::empty("dead_code");
    project.write("Cargo.toml", "[package]\nname = 'till'\nversion = '1.0.0'\nedition = '2021'\n");
    let source = "fn is_even(amount: &&u8) -> bool {\n    amount.trailing_zeros() > 0\n}\n\n\
                  pub fn evens(all: &[u8]) -> usize {\n    all.iter().filter(is_even).count()\n}\n\n\
                  #[cfg(test)]\nmod tests {\n    use super::*;\n\n    #[test]\n    fn knows() {\n        \
                  assert!(is_even(&&4));\n    }\n\n    #[test]\n    fn counts() {\n        \
                  assert_eq!(evens(&[2, 3, 4]), 2);\n    }\n\n    #[test]\n    fn stays() {}\n}\n";
    project.write("src/lib.rs", source);
    project.json(&["setup", "repo"]);
    let outcome = project.run_provers(Confirmation::Audit);
    assert_eq!(outcome["audit"]["mismatches"], json!([]));
    assert!(outcome["rejected"]["new_warning"].is_u64(), "{outcome}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn switched_go_gets_the_labels_of_cold_runs_across_packages_and_initialisers() {
    let project = Project::fixture("warm_module", "switched_go");
    let outcome = same_as_one_cold_run(&project);
    assert!(outcome["rejected"]["not_reached"].is_u64() && outcome["tasks"].as_u64() >= Some(3));
}

#[test]
#[ignore = "scripts/languages runs it"]
fn selected_java_gets_the_labels_of_maven() {
    let project = Project::fixture("languages/java", "selected_java");
    let unused = "class Unused {\n    static int twice(int amount) {\n        return amount * 2;\n    }\n}\n";
    project.write("src/main/java/Unused.java", unused);
    let unbuilt = "import android.app.Activity;\n\nclass Screen extends Activity {\n    void show() {\n        finish();\n    }\n}\n";
    project.write("android/src/Screen.java", unbuilt);
    let outcome = same_as_one_cold_run(&project);
    assert!(outcome["rejected"]["not_reached"].is_u64() && outcome["tasks"].as_u64() >= Some(1));
    assert_eq!(outcome["rejected"]["build_failed"], Value::Null, "{outcome}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn selected_java_leaves_the_last_word_to_a_build_that_refuses_warnings() {
    let project = Project::fixture("languages/java", "strict_java");
    let plugin = "<build><plugins><plugin><artifactId>maven-compiler-plugin</artifactId><configuration>\
                  <showWarnings>true</showWarnings><compilerArgs><arg>-Xlint:divzero,-options</arg>\
                  <arg>-Werror</arg></compilerArgs></configuration></plugin></plugins></build></project>";
    let manifest = std::fs::read_to_string(project.root.join("repo/pom.xml")).unwrap();
    project.write("pom.xml", manifest.replace("</project>", plugin));
    // Some edits of this divide by a constant zero, of which javac warns.
    let source = "class Sums {\n    static int add(int one, int other) {\n        \
                  return one / (3 - 2) + other / (1 * 1);\n    }\n}\n";
    project.write("src/main/java/Sums.java", source);
    let outcome = same_as_one_cold_run(&project);
    assert!(outcome["rejected"]["build_failed"].is_u64(), "{outcome}");
    let tasks = project.tasks();
    assert!(!tasks.is_empty() && tasks.iter().all(|it| it["confirmed"] == "full"));
}

#[test]
#[ignore = "scripts/languages runs it"]
fn selected_java_gets_the_labels_of_gradle_in_modules_and_under_display_names() {
    let project = Project::empty("selected_gradle");
    project.write("gradle/wrapper/gradle-wrapper.properties", "distributionUrl=gradle-8.2-bin.zip");
    project.write("settings.gradle", "include 'sums', 'till'");
    let build = "subprojects {\n apply plugin: 'java'\n repositories { mavenCentral() }\n \
                 dependencies { testImplementation 'org.junit.jupiter:junit-jupiter:5.10.2' }\n \
                 test { useJUnitPlatform() }\n}\n";
    project.write("build.gradle", build);
    project.write("till/build.gradle", "dependencies { implementation project(':sums') }");
    let source = "package sums;\npublic class Sums {\n    public static int add(int one, int other) {\n        \
                  return one + other;\n    }\n}\n";
    project.write("sums/src/main/java/sums/Sums.java", source);
    let tests = "package till;\nimport static org.junit.jupiter.api.Assertions.assertEquals;\n\
                 import org.junit.jupiter.api.*;\nimport sums.Sums;\n\nclass TillTest {\n    @Test\n    \
                 @DisplayName(\"a sum\")\n    void adds() {\n        assertEquals(23, Sums.add(20, 3));\n        \
                 assertEquals(57, Sums.add(41, 16));\n    }\n\n    @RepeatedTest(3)\n    void stays() {}\n}\n";
    project.write("till/src/test/java/till/TillTest.java", tests);
    same_as_one_cold_run(&project);
    assert_eq!(texts(&project.tasks()[0]["FAIL_TO_PASS"]), ["till.TillTest::adds"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn selected_java_runs_under_early_and_late_surefire() {
    for version in ["3.7.0", "2.12.4", "2.19"] {
        let project = Project::fixture("languages/java", &format!("surefire_{version}"));
        let plugin = format!(
            "<build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId>\
             <version>{version}</version></plugin></plugins></build></project>"
        );
        let manifest = std::fs::read_to_string(project.root.join("repo/pom.xml")).unwrap();
        project.write("pom.xml", manifest.replace("</project>", &plugin));
        assert!(reuses_a_worker(&project), "{version}");
    }
}

#[test]
fn selected_javascript_follows_a_dynamic_require() {
    let project = Project::fixture("languages/javascript", "selected_javascript");
    project.write("index.js", "exports.add = (a, b) => a + b;\nexports.unused = (a) => a * 2;\nexports.load = (name) => require(`./${name}`);\n");
    project.write("tax.js", "exports.tax = function (amount) {\n  return amount / 5;\n};\n");
    let test = |call: &str, result: u32| {
        format!(
            "const assert = require('node:assert');\nconst {{ test }} = require('node:test');\nconst shop = require('..');\n\ntest('gives {result}', () => {{\n  assert.equal(shop.{call}, {result});\n}});\n\ntest('stays', () => {{}});\n"
        )
    };
    project.write("test/sums.js", test("add(2, 3)", 5));
    project.write("test/tax.js", test("load('tax').tax(20)", 4));
    let outcome = same_as_one_cold_run(&project);
    assert!(outcome["rejected"]["not_reached"].is_u64() && outcome["tasks"].as_u64() >= Some(4));
}

/// Makes tasks with one job, so that one worker takes them all. Each has the label of a cold run.
fn reuses_a_worker(project: &Project) -> bool {
    let output =
        project.output(&["--verbose", "--json", "run", "repo", "--family=mutate", "--jobs=1"]);
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    let outcome = lines(&String::from_utf8_lossy(&output.stdout)).remove(0);
    assert_eq!(outcome["audit"]["mismatches"], json!([]));
    assert_eq!(outcome["audit"]["fell_back"], 0);
    let cold = project.json(&["label", "repo"]);
    let validated = cold.iter().filter(|it| !it["failing"].is_null()).count();
    assert_eq!(outcome["stages"]["validated"], validated, "{outcome}");
    for task in project.tasks() {
        let failing = texts(&task["FAIL_TO_PASS"]);
        assert!(cold.iter().any(|it| !it["failing"].is_null() && texts(&it["failing"]) == failing));
    }
    project.json(&["verify"]);
    log.lines().any(|it| it.contains("candidate") && it.contains("is_waiting=true"))
}

const SUMS: &str = "exports.add = (a, b) => a + b;\nexports.half = (a) => a / 2;\n";

fn mocha(name: &str, options: &str, load: &str) -> Project {
    let project = Project::empty(name);
    let script = format!("mocha {options}");
    let manifest = json!({ "name": "sums", "scripts": { "test": script }, "devDependencies": { "mocha": "10" } });
    project.write("package.json", manifest.to_string());
    project.write("index.js", SUMS);
    let test = |call: &str, result: u32| {
        format!(
            "it('gives {result}', async () => {{\n  const sums = {load};\n  assert.equal(sums.{call}, {result});\n}});\n"
        )
    };
    let listens = "it('leaves a port open', (done) => {\n  require('net').createServer().listen(4321, done);\n});\n";
    let head = "const assert = require('assert');\n";
    let stays = "it('stays', () => {});\nit('stays too', () => {});\n";
    project.write(
        "test/sums.js",
        [head, &test("add(12, 3)", 15), &test("half(18)", 9), listens, stays].join("\n"),
    );
    project
}

#[test]
fn started_mocha_loads_each_edit_and_closes_what_tests_leave_open() {
    let project = mocha("started_mocha", "", "require('..')");
    project.write("tax.js", "exports.tax = (a) => a / 5 + 1;\n");
    // A failure leaves timers behind, so mocha is started anew for a run of only some files.
    let test = "it('taxes', () => {\n  const timers = [1, 2].map(() => setTimeout(() => {}, 1e5));\n  \
                require('assert').equal(require('../tax').tax(20), 5);\n  timers.forEach(clearTimeout);\n});\n";
    project.write("test/tax.js", test);
    assert!(reuses_a_worker(&project));
}

#[test]
#[ignore = "scripts/languages runs it"]
fn tests_of_built_javascript_are_selected_and_run_each_edit() {
    let project = mocha("built_mocha", "", "require('../out')");
    let scripts = json!({ "test": "mocha", "build": "mkdir -p out && cp index.js out/" });
    let manifest =
        json!({ "name": "sums", "scripts": scripts, "devDependencies": { "mocha": "10" } });
    project.write("package.json", manifest.to_string());
    project.write("index.js", format!("{SUMS}exports.unused = (a) => a * 3;\n"));
    assert!(!reuses_a_worker(&project));
    assert!(project.json(&["status"])[0]["rejected"]["not_reached"].is_u64());
}

#[test]
#[ignore = "scripts/languages runs it"]
fn started_mocha_runs_no_code_that_was_imported_or_loaded_before_the_tests() {
    assert!(!reuses_a_worker(&mocha(
        "imported_mocha",
        "",
        "(await import('../index.js')).default"
    )));
    let project = mocha("preloaded_mocha", "--require ./test/setup/load.js", "global.sums");
    project.write("test/setup/load.js", "global.sums = require('../..');\n");
    reuses_a_worker(&project);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn started_jest_checks_types_against_the_present_edit_and_no_earlier_one() {
    let project = Project::empty("started_jest");
    let tools = json!({ "jest": "29", "ts-jest": "29", "typescript": "5", "@types/jest": "29" });
    let manifest = json!({ "name": "till", "scripts": { "test": "jest" }, "jest": { "preset": "ts-jest" }, "devDependencies": tools });
    project.write("package.json", manifest.to_string());
    project.write(
        "tsconfig.json",
        r#"{"compilerOptions": {"strict": true, "types": ["jest"], "skipLibCheck": true}}"#,
    );
    project.write("src/till.ts", "export class Till {\n  add(a: number, b: number) {\n    return a + b;\n  }\n\n  half(a: number) {\n    return a / 2;\n  }\n}\n");
    project.write("src/shop.ts", "import { Till } from './till';\n\nexport function share(a: number, b: number) {\n  return new Till().half(a - b);\n}\n");
    project.write(
        "src/shop.test.ts",
        "import { share } from './shop';\nimport { Till } from './till';\n\n\
         it('adds', () => {\n  expect(new Till().add(12, 3)).toBe(15);\n});\n\n\
         it('shares', () => {\n  expect(share(21, 3)).toBe(9);\n});\n\n\
         it('stays', () => {});\n\nit('stays too', () => {});\n",
    );
    assert!(reuses_a_worker(&project));
}

#[test]
#[ignore = "scripts/languages runs it"]
fn jest_from_before_filters_runs_only_the_selected_files() {
    let project = Project::empty("old_jest");
    let manifest = json!({ "name": "sums", "scripts": { "test": "jest --env=node" }, "devDependencies": { "jest": "22" } });
    project.write("package.json", manifest.to_string());
    project.write("index.js", format!("{SUMS}exports.unused = (a) => a * 3;\n"));
    for (name, call, result) in [("add", "add(12, 3)", 15), ("half (a+b)", "half(18)", 9)] {
        let test = format!(
            "it('works', () => {{\n  expect(require('..').{call}).toBe({result});\n}});\n\nit('stays', () => {{}});\n"
        );
        project.write(&format!("test/{name}.test.js"), test);
    }
    reuses_a_worker(&project);
    assert!(project.json(&["status"])[0]["rejected"]["not_reached"].is_u64());
}

#[test]
#[ignore = "scripts/languages runs it"]
fn started_vitest_runs_the_present_edit_in_each_version_unless_its_files_share_state() {
    for (version, options, is_reused) in
        [("2", "", true), ("5", "", true), ("4", "--no-isolate", false)]
    {
        let project = Project::empty(&format!("started_vitest_{version}"));
        let scripts =
            json!({ "test": format!("vitest --config tools/vitest.config.mjs {options}") });
        let manifest = json!({ "name": "till", "type": "module", "scripts": scripts, "devDependencies": { "vitest": version } });
        project.write("package.json", manifest.to_string());
        project.write(
            "src/till.ts",
            "export function add(a: number, b: number) {\n  return a + b;\n}\n",
        );
        project.write("src/shop.ts", "import { add } from './till';\n\nexport function share(a: number, b: number) {\n  return add(a, b) / 2;\n}\n");
        project.write(
            "src/shop.test.ts",
            "import { expect, it } from 'vitest';\nimport { share } from './shop';\n\n\
             it('shares', () => {\n  expect(share(21, 3)).toBe(12);\n});\n\n\
             it('stays', () => {});\n\nit('stays too', () => {});\n",
        );
        // Vite 5 compiles this to a file beside it, which it removes again.
        project.write("tools/vitest.config.mjs", "export default { test: { root: '.' } };\n");
        assert_eq!(reuses_a_worker(&project), is_reused, "vitest {version}");
    }
}

#[test]
#[ignore = "scripts/languages runs it"]
fn started_javac_of_java_8_gives_the_labels_of_maven() {
    let project = Project::fixture("languages/java", "started_javac");
    // No later Java has this package.
    project.write("src/main/java/Old.java", "class Old {\n    javax.xml.bind.JAXB binding;\n}\n");
    assert!(reuses_a_worker(&project));
}

#[test]
#[ignore = "scripts/languages runs it"]
fn switched_cpp_gets_the_labels_of_cold_runs_with_constants_and_functions_without_results() {
    let project = Project::fixture("languages/cpp", "switched_cpp");
    project.write(
        "src/sums.cpp",
        "constexpr int scale() {\n    return 3 - 2;\n}\n\nstatic_assert(scale() > 0, \"\");\n\n\
         static void raise_by(int &total, int amount) {\n    total += amount * scale();\n}\n\n\
         int add(int first, int second) {\n    raise_by(first, second);\n    return first;\n}\n\n\
         int unused(int amount) {\n    return amount * 2;\n}\n",
    );
    // If this test failed while it is watched, every edit would count as reached.
    project.write(
        "tests/user/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(user CXX)\nadd_subdirectory(../.. sums)\n",
    );
    let packaging = "if(SUMS_BUILD_TESTS)\n  add_test(packaged ${CMAKE_CTEST_COMMAND} --build-and-test \
                     ${CMAKE_SOURCE_DIR}/tests/user user --build-generator Ninja)\nendif()\n";
    let lists = std::fs::read_to_string(project.root.join("repo/CMakeLists.txt")).unwrap();
    project.write("CMakeLists.txt", &(lists + packaging));
    let outcome = same_as_one_cold_run(&project);
    assert!(
        outcome["rejected"]["not_reached"].is_u64() && outcome["tasks"].as_u64() >= Some(2),
        "{outcome}"
    );
}
