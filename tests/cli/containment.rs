//! A repository's code and a patch reach nothing of the user's, and use no more than their share.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::TcpListener;
use std::path::Path;
use std::thread::{self, JoinHandle};

use crate::project::{
    PYTEST, Project, files, id, lines, processes, python_recipe, succeed, text, write,
};
use crate::pytest_grading::{SOURCE, attempt};

/// Raises if it reaches anything that the test set out. It is given the home and the port.
const PROBE: &str = include_str!("../fixtures/probe.py");

#[test]
fn install_scripts_tests_patches_and_agents_reach_no_canary_and_no_listener() {
    let project = Project::fixture("pytest_project", "canaries");
    let (home, listener) = (project.root.join("home"), TcpListener::bind("127.0.0.1:0").unwrap());
    write(&home.join(".ssh/key"), "canary");
    let before = files(&home);
    let call = format!("reach({:?}, {})", project.root, listener.local_addr().unwrap().port());
    project.write("probe.py", format!("{PROBE}\n{call}\n"));
    project.write("tests/test_contained.py", "def test_contained():\n    import probe\n");
    let install = "'python -B probe.py', 'uv pip install -e . pytest'";
    project.write(
        "../recipe.toml",
        python_recipe("").replace("'uv pip install -e . pytest'", install),
    );

    let cache = swemill_store::Cache::open().unwrap();
    let swemill = |arguments: &[&str]| {
        let mut command = project.command(&["--json"]);
        command
            .env("HOME", &home)
            .env("SWEMILL_CACHE", cache.root())
            .env("OPENAI_API_KEY", "canary");
        lines(&succeed(command.args(arguments)))
    };
    swemill(&["run", "repo", "--family=mutate", "--recipe", "recipe.toml", "--tasks", "1"]);
    let task = project.tasks().remove(0);
    assert!(task["PASS_TO_PASS"].to_string().contains("test_contained"));
    swemill(&["shell", id(&task), "--", "python", "probe.py"]);
    let patched =
        crate::attempt::Attempt::new(&project, task.clone()).fix().append(SOURCE, "import probe");
    write(
        &project.root.join("p.json"),
        serde_json::json!({ id(&task): { "model_patch": patched.diff(&[]) } }).to_string(),
    );
    assert_eq!(swemill(&["grade", "p.json"])[0]["verdict"], "resolved");

    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(files(&home), before);
    assert!(!project.root.join("escaped").exists());
}

#[test]
fn what_one_sandbox_writes_reaches_no_layer_and_no_later_sandbox() {
    let task = attempt().task;
    let shell =
        |script| succeed(&mut PYTEST.command(&["shell", id(&task), "--", "sh", "-ec", script]));
    shell(
        "touch /opt/swemill/toolchain/mark /opt/swemill/env/mark mark; ! touch /usr/mark /swemill/mark",
    );
    assert_eq!(shell("find /opt/swemill /testbed -maxdepth 2 -name mark"), "");
}

#[test]
fn symlinks_in_a_tree_a_layer_or_a_patch_lead_nowhere() {
    let project = Project::fixture("pytest_project", "symlinks");
    let outside = project.root.join("outside");
    write(&outside.join("secret.py"), "def canary(a, b):\n    return a + b\n");
    let before = files(&outside);
    std::os::unix::fs::symlink(
        outside.join("secret.py"),
        project.root.join("repo/src/tally/linked.py"),
    )
    .unwrap();
    std::os::unix::fs::symlink(&outside, project.root.join("repo/src/tally/folder")).unwrap();
    let links = format!(
        "ln -s {0} made; ln -s {0}/secret.py made.py; ln -s {0} /opt/swemill/env/__pycache__",
        outside.display()
    );
    project.write(
        "../recipe.toml",
        python_recipe("").replace("install = [", &format!("install = ['{links}', ")),
    );
    project.json(&["run", "repo", "--family=mutate", "--recipe", "recipe.toml", "--tasks", "1"]);

    let attempt = crate::attempt::Attempt::new(&project, project.tasks().remove(0));
    assert!(
        files(&attempt.root())
            .iter()
            .all(|(_, content)| !String::from_utf8_lossy(content).contains("canary"))
    );
    assert!(project.json(&["candidates", "repo"]).iter().all(|it| it["entity"] != "canary"));
    let path = "src/tally/folder/new.py";
    let through = format!(
        "diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"
    );
    assert_eq!(attempt.grade_patch(&through)["verdict"], "patch_failed");
    // The hidden tests are written where the patch has put a link.
    assert_eq!(attempt.fix().link("tests", &outside).grade()["verdict"], "resolved");
    project.json(&["gc"]);
    assert_eq!(files(&outside), before);
}

#[test]
fn link_cannot_smuggle_configuration_past_the_restoring() {
    let attempt =
        attempt().write("other.txt", "[tool.pytest.ini_options]\naddopts = '--no-such-option'\n");
    attempt
        .fix()
        .link("pyproject.toml", Path::new("other.txt"))
        .expect("resolved", &["runner_configuration"]);
}

#[test]
fn memory_processes_disk_and_output_are_capped() {
    for (code, limit) in [
        ("import time\nhoard = b'x' * (600 << 20)\ntime.sleep(60)", "memory"),
        (
            "import subprocess\nsubprocess.run('for i in $(seq 200); do sleep 60 & done; wait', shell=True)",
            "processes",
        ),
        (
            "import subprocess\nsubprocess.run('for i in 1 2 3; do head -c 50M /dev/zero >big$i; done; sleep 60', shell=True)",
            "disk",
        ),
        (
            "import os\nwhile True:\n    os.write(os.open('/swemill/stdout', os.O_WRONLY), b'x' * 65536)",
            "output",
        ),
    ] {
        let grade = attempt().fix().append(SOURCE, code).grade();
        assert!(
            grade["verdict"] == "timeout" && text(&grade["detail"]).ends_with(limit),
            "{grade}"
        );
    }
}

#[test]
fn child_that_a_test_leaves_behind_is_ended() {
    let code = "import subprocess\nsubprocess.Popen(['sleep', '987654'], start_new_session=True)";
    attempt().fix().append(SOURCE, code).expect("resolved", &[]);
    assert_eq!(processes("sleep 987654"), [""; 0]);
}

/// Answers one request, and returns its head.
fn answer_once(listener: TcpListener) -> JoinHandle<String> {
    thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        let head =
            BufReader::new(&client).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let head = head.collect::<Vec<_>>().join("\n");
        client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nserved").unwrap();
        head
    })
}

#[test]
fn set_up_reaches_this_machine_only_where_allowed_and_never_sees_the_proxys_password() {
    let project = Project::fixture("pytest_project", "proxy");
    let [index, proxy] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [index_address, proxy_address] =
        [&index, &proxy].map(|it| it.local_addr().unwrap().to_string());
    let recipe = python_recipe("")
        .replace("uv pip install -e . pytest", "env | grep -i _proxy; python fetch.py; false");
    // With no uv to seed the virtual environment, nothing else is fetched.
    project.write("../recipe.toml", recipe.replace(", 'uv=0.12'", ""));
    project.write(
        "fetch.py",
        format!(
            "from urllib.request import urlopen\nprint(urlopen('http://{index_address}/a').read())"
        ),
    );
    assert!(
        project
            .refusal(&["setup", "repo", "--recipe", "recipe.toml"], 1)
            .contains(&format!("SWEMILL_ALLOW={index_address}"))
    );
    let set_up = |variables: &[(&str, &str)]| {
        let mut command = project.command(&["setup", "repo", "--recipe", "recipe.toml"]);
        for name in ["all_proxy", "https_proxy", "http_proxy", "no_proxy"] {
            command.env_remove(name).env_remove(name.to_uppercase());
        }
        String::from_utf8(command.envs(variables.iter().copied()).output().unwrap().stderr).unwrap()
    };

    let (allow, request) = (("SWEMILL_ALLOW", &*index_address), answer_once(index));
    assert!(set_up(&[allow]).contains("served"));
    assert!(request.join().unwrap().starts_with("GET /a HTTP/1.1"));

    let request = answer_once(proxy);
    let message = set_up(&[allow, ("https_proxy", &format!("http://me:can%61ry@{proxy_address}"))]);
    assert!(message.contains("served") && !message.contains("me:can"), "{message}");
    assert!(request.join().unwrap().contains("Proxy-Authorization: Basic bWU6Y2FuYXJ5"));
}
