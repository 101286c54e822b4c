//! Several servers behind one address.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::api::{Answer, Api, fixing};
use crate::project::{PYTEST, Project, id, text};

const TOKEN: [(&str, &str); 1] = [("authorization", "Bearer one-token")];

/// It listens on `address`. With a primary, it is a replica.
fn start(project: &Project, address: &str, primary: Option<&str>) -> Api {
    project.write("../token", "one-token");
    let [own, primary] = [Some(address), primary].map(|it| it.map(|it| format!("http://{it}")));
    let replica = primary
        .iter()
        .zip(&own)
        .flat_map(|(primary, own)| ["--primary", primary, "--advertise", own]);
    Api::start(
        project,
        &Vec::from_iter(["--token-file", "token", "--listen", address].into_iter().chain(replica)),
    )
}

fn post(api: &Api, path: &str, body: Value) -> Answer {
    api.send("POST", path, &TOKEN, &body)
}

#[test]
fn any_replica_carries_an_episode_and_losing_one_loses_no_attempt() {
    let [home, left, right] =
        ["primary", "left", "right"].map(|it| PYTEST.duplicate(&format!("replicas_{it}")));
    let free = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [at_home, at_left, at_right] = free.map(|it| it.local_addr().unwrap().to_string());
    let (first, second) =
        (start(&left, &at_left, Some(&at_home)), start(&right, &at_right, Some(&at_home)));
    let task = PYTEST.tasks().remove(0);
    let begin = || {
        let answer =
            post(&first, "/v1/episodes", json!({ "instance_id": id(&task), "model": "policy" }));
        format!("/v1/episodes/{}", text(&answer.body["id"]))
    };
    let (episode, unfinished) = (begin(), begin());

    assert_eq!(
        post(&second, &format!("{episode}/commands"), json!({ "command": fixing(&task) })).body["exit_code"],
        0
    );
    let file = format!("{episode}/files?path=/tmp/a%20b");
    second.send_bytes("PUT", &file, &TOKEN, Some(vec![0, 255]));
    assert_eq!(second.send_bytes("GET", &file, &TOKEN, None).bytes, [0, 255]);
    assert_eq!(second.post(&format!("{episode}/submit"), Value::Null).status, 401);

    // No client sees a reward before the primary has it.
    let submit = |api: &Api, episode: &str| post(api, &format!("{episode}/submit"), Value::Null);
    assert_eq!(submit(&second, &episode).status, 503);
    let _primary = start(&home, &at_home, None);
    assert_eq!(submit(&second, &episode).body["reward"], 1);

    drop(first);
    assert_eq!(submit(&second, &episode).body["reward"], 1);
    assert_eq!(submit(&second, &unfinished).status, 404);
    let turns = second.send("GET", &format!("{episode}/trajectory"), &TOKEN, &Value::Null);
    assert!(turns.text.contains("git apply"), "{}", turns.text);
    assert_eq!(home.json(&["attempts"]).len(), 1);
}
