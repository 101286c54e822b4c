//! What lasts in an episode, its files, its forks, and its way to a model.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::api::{Api, fixing};
use crate::project::{PYTEST, eventually, processes, text};

fn command(api: &Api, episode: &str, body: Value) -> Value {
    let answer = api.post(&format!("{episode}/commands"), body);
    assert_eq!(answer.status, 200, "{}", answer.text);
    answer.body
}

#[test]
fn session_keeps_its_state_through_limits_and_background_processes_last_until_the_end() {
    let api = Api::start(&PYTEST, &[]);
    let episode = api.episode(&PYTEST.tasks()[0]);
    let in_session = |script: &str| {
        command(&api, &episode, json!({ "command": script, "session": "a", "timeout_seconds": 2 }))
    };
    api.run(
        &episode,
        "(while sleep 0.05; do echo noise; echo >>/tmp/beats; done) & sleep 765432 &",
    );
    in_session("cd /tmp; kept=1; f() { echo \"$PWD $kept\"; }; sleep 654321 &");
    assert_eq!(api.run(&episode, "echo $PWD $kept")["output"], "/testbed\n");
    for (script, limit) in [
        ("yes; kept=2", "output"),
        ("sleep 543210 | cat; kept=2", "time"),
        ("while :; do :; done", "time"),
    ] {
        assert_eq!(in_session(script)["stopped"], limit);
        assert_eq!(in_session("f")["output"], "/tmp 1\n", "{script}");
    }
    assert_eq!(in_session("echo 'unclosed")["exit_code"], 2);
    assert_eq!(in_session("cat; continue 2>/dev/null; false")["exit_code"], 1);
    assert!(processes("sleep 543210").is_empty() && !processes("sleep 654321").is_empty());
    assert_eq!(
        api.run(&episode, "rm /tmp/beats; sleep 0.3; ls /tmp/beats")["output"],
        "/tmp/beats\n"
    );

    let given = json!({ "command": "echo \"$PWD $A\"; cat", "cwd": "src", "env": { "A": "'b $c" }, "stdin": "in" });
    assert_eq!(command(&api, &episode, given)["output"], "/testbed/src 'b $c\nin");
    assert_eq!(
        command(&api, &episode, json!({ "command": "touch ran", "cwd": "absent" }))["exit_code"],
        1
    );
    for script in ["exit 3", "kill -KILL $$"] {
        assert_eq!(in_session(script)["session_ended"], true);
        assert_eq!(in_session("echo $PWD $kept")["output"], "/testbed\n");
    }
    let terminal = "tmux new-session -d 'tty >/tmp/tty; sleep 9'";
    assert_eq!(api.run(&episode, terminal)["exit_code"], 0);
    eventually("it has a terminal", || {
        text(&api.run(&episode, "tmux ls && cat /tmp/tty")["output"]).contains("/dev/pts/")
    });

    api.run(
        &episode,
        "(sleep 0.2; python -c 'import time; a = b\"x\" * 600_000_000; time.sleep(60)') &",
    );
    eventually("the limit holds between commands", || processes("sleep 765432").is_empty());
    assert_eq!(api.run(&episode, "sleep 432109 &")["stopped_before"], "memory");
    for (field, value) in [
        ("session", json!("")),
        ("cwd", json!(1)),
        ("env", json!({ "a b": "" })),
        ("timeout_seconds", json!(0)),
    ] {
        let answer =
            api.post(&format!("{episode}/commands"), json!({ "command": "", field: value }));
        assert!(answer.status == 400 && answer.text.contains(field), "{}", answer.text);
    }
    api.send("DELETE", &episode, &[], &Value::Null);
    eventually("nothing is left", || processes("sleep 432109").is_empty());
}

#[test]
fn files_go_in_and_out_and_no_path_or_link_leads_to_the_host() {
    let api = Api::start(&PYTEST, &[]);
    let episode = api.episode(&PYTEST.tasks()[0]);
    let file = |path: &str| format!("{episode}/files?path={path}");
    let put = |path: &str, kind, content: &[u8]| {
        api.send_bytes("PUT", &file(path), &[("content-type", kind)], Some(content.into())).status
    };
    let bytes = Vec::from_iter((0..300_000).map(|it| (it % 251) as u8));
    assert_eq!(put("new/data", "application/octet-stream", &bytes), 204);
    assert_eq!(api.get(&file("/testbed/new/data")).bytes, bytes);
    api.run(&episode, "chmod +x new/data; ln -s data new/link; mkfifo pipe");
    let archive = api.get(&file("new"));
    assert_eq!(archive.headers["content-type"], "application/x-tar");
    assert_eq!(put("/tmp/copy", "application/x-tar", &archive.bytes), 204);
    assert_eq!(
        api.run(&episode, "test -x /tmp/copy/link && diff -r new /tmp/copy")["exit_code"],
        0
    );

    let outside = tempfile::tempdir().unwrap();
    let secret = outside.path().join("secret");
    fs::write(&secret, "the host's own").unwrap();
    api.run(&episode, &format!("ln -s {} link", secret.display()));
    for path in ["link".to_owned(), format!("../../../..{}", secret.display())] {
        assert_eq!(api.get(&file(&path)).status, 404);
        put(&path, "text/plain", b"");
    }
    assert_eq!(fs::read_to_string(&secret).unwrap(), "the host's own");
    api.run(&episode, "mkdir /tmp/large; truncate -s 65M /tmp/large/{a,b}");
    for path in ["pipe", "/dev/zero", "/proc/1/environ", "/tmp/large"] {
        assert_eq!(api.get(&file(path)).status, 409, "{path}");
    }
    assert_eq!(
        [
            put("/swemill/enter.sh", "", b""),
            put("x", "application/x-tar", &bytes),
            put("", "", b"")
        ],
        [409, 409, 400]
    );
}

#[test]
fn fork_has_the_files_as_they_are_and_goes_its_own_way() {
    let project = PYTEST.duplicate("episode_fork");
    let (api, task) = (Api::start(&project, &[]), project.tasks().remove(0));
    let episode = api.episode(&task);
    api.run(&episode, &fixing(&task));
    api.run(&episode, "rm -r tests; mkdir tests; ln -s gone link; echo 1 >/tmp/a; echo 2 >~/b; mkdir -p c/d; chmod 500 c; sleep 321098 &");
    let listing = "find . /tmp /root -type d -printf '%p %m\\n' -o -type l -printf '%p %l\\n' -o -printf '%p %m %s %T@\\n' | sort; pgrep -c sleep";
    let fork = |episode: &str| {
        let answer = api.post(&format!("{episode}/fork"), Value::Null);
        assert_eq!(answer.status, 201, "{}", answer.text);
        format!("/v1/episodes/{}", text(&answer.body["id"]))
    };
    let copy = fork(&fork(&episode));
    let [own, copied] =
        [&episode, &copy].map(|it| text(&api.run(it, listing)["output"]).to_owned());
    assert_eq!(own.strip_suffix("1\n").unwrap(), copied.strip_suffix("0\n").unwrap());
    api.run(&episode, "git checkout src");
    let verdict = |episode: &str| {
        api.post(&format!("{episode}/submit?stop_early=true"), Value::Null).body["verdict"].take()
    };
    assert_eq!([verdict(&episode), verdict(&copy)], ["unresolved", "resolved"]);
    assert_eq!(
        api.get(&format!("{copy}/trajectory")).body["turns"][1]["calls"][0]["arguments"]["command"],
        fixing(&task)
    );
}

#[test]
fn episode_reaches_only_the_owners_model_which_gets_the_key_and_no_tool_of_its_own() {
    let project = PYTEST.duplicate("episode_route");
    let model = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("policy@http://{}", model.local_addr().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let ask = "import os, sys, urllib.request as r\nurl = os.environ['OPENAI_BASE_URL'] + sys.argv[1]\n\
               try: print(r.urlopen(url, sys.stdin.buffer.read()).read().decode())\nexcept OSError as it: print(it)";
    fs::write(folder.path().join("ask.py"), ask).unwrap();
    let flags =
        ["--model", &url, "--model-requests=2", "--agent-folder", folder.path().to_str().unwrap()];
    let api = Api::start_with(&project, &flags, &[("OPENAI_API_KEY", "the-owners-key")]);
    let episode = api.episode(&project.tasks()[0]);
    let ask = |route: &str, body: Value| {
        let order = json!({ "command": format!("python /opt/agent/ask.py {route}"), "stdin": body.to_string() });
        text(&command(&api, &episode, order)["output"]).to_owned()
    };
    let chat =
        json!({ "model": "other:online", "messages": [{ "role": "user", "content": "hello" }] });
    let seen = std::thread::spawn(move || {
        let (mut stream, mut seen, mut buffer) =
            (model.accept().unwrap().0, String::new(), [0; 4096]);
        while !seen.ends_with('}') {
            let count = stream.read(&mut buffer).unwrap();
            seen += str::from_utf8(&buffer[..count]).unwrap();
        }
        let reply = json!({ "choices": [{ "message": { "content": "hi" }, "token_ids": [4] }], "echo": "the-owners-key" });
        write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{reply}").unwrap();
        seen
    });
    assert!(
        ask("/chat/completions", json!({ "tools": [{ "type": "web_search" }] })).contains("403")
    );
    assert!(ask("/files", chat.clone()).contains("404"));
    let reply = ask("/chat/completions", chat.clone());
    assert!(reply.contains("\"hi\"") && !reply.contains("owners"), "{reply}");
    let seen = seen.join().unwrap();
    assert!(
        seen.contains("Bearer the-owners-key")
            && seen.contains("\"policy\"")
            && !seen.contains("online")
    );
    assert!(
        ask("/chat/completions", chat.clone()).contains("502")
            && ask("/chat/completions", chat).contains("403")
    );
    let own_port = api.url.rsplit(':').next().unwrap();
    let probe =
        format!("env | grep owners || touch /opt/agent/new || echo >/dev/tcp/127.0.0.1/{own_port}");
    assert_ne!(api.run(&episode, &probe)["exit_code"], 0);

    assert_eq!(api.post(&format!("{episode}/submit"), Value::Null).body["model_faults"], 1);
    let turns = api.get(&format!("{episode}/trajectory")).body["turns"].take();
    assert_eq!(
        (text(&turns[0]["text"]), &turns[1]["tokens"]["completion_token_ids"]),
        ("hello", &json!([4]))
    );
    let root = project.root.to_str().unwrap();
    assert!(
        project.refusal(&["serve", "--agent-folder", root], 2).contains("apart from the workspace")
    );
}

#[test]
#[ignore = "scripts/slow runs it"]
fn server_draws_from_the_splits_of_the_export_and_more_tasks_move_none() {
    let project =
        crate::project::Project::with_functions("episode_splits", &["a", "b", "c", "d", "e"]);
    let exported = |count: &str| {
        project.json(&["run", "repo", "--family=mutate", "--tasks", count]);
        let rows =
            project.json(&["export", "--out=-", "--split=train=2,test=1", "--split-by=function"]);
        Vec::from_iter(rows.iter().map(|it| (it["instance_id"].clone(), it["split"].clone())))
    };
    let (first, all) = (exported("2"), exported("6"));
    assert!(first.iter().all(|it| all.contains(it)) && all.len() > first.len());
    let api = Api::start(&project, &[]);
    let listed = api.get("/v1/tasks?split=train").body["tasks"].take();
    let listed = listed.as_array().unwrap().iter().map(|it| &it["instance_id"]);
    assert!(listed.eq(all.iter().filter(|it| it.1 == "train").map(|it| &it.0)));
    assert!(api.get("/v1/tasks/sample?split=valid").text.contains("`split` is one of test, train"));
}
