//! What code cannot reach, until it is given that.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;

use conductor_ai::Workspace;
use conductor_ai_tests::{Scene, assert_error, assert_mentions, done};
use serde_json::{Value, json};

use super::{python, run, running, shell, tool};

fn printed(outputs: &[Value]) -> Vec<&str> {
    outputs.iter().map(|output| output["stdout"].as_str().unwrap().trim()).collect()
}

#[tokio::test]
async fn there_is_no_network_until_it_is_added() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let code = format!(
        "import socket; socket.create_connection(('127.0.0.1', {}))",
        listener.local_addr().unwrap().port()
    );

    assert_mentions(&run(tool(python()), &[&code]).await[0]["stderr"], "ConnectionRefusedError");
    assert!(listener.accept().is_err());
    assert_eq!(run(tool(python().network()), &[&code]).await[0]["exit_code"], 0);
    assert!(listener.accept().is_ok());
}

#[tokio::test]
async fn it_has_its_own_variables_and_processes_and_only_the_tools_credentials() {
    let programs = [
        "compgen -e | grep -v -x -e PWD -e SHLVL -e _ | xargs",
        "echo /proc/[0-9]*",
        "echo $TOKEN ${#TOKEN} $MODE; echo $TOKEN > key.txt; grep -c $TOKEN /proc/1/cmdline",
        "grep CapEff /proc/self/status; unshare --user true || echo barred",
    ];
    let outputs = run(tool(shell().env("MODE", "test")).with_credentials(["TOKEN"]), &programs).await;
    assert_eq!(
        printed(&outputs),
        [
            "HOME LANG MODE PATH TOKEN USER",
            "/proc/1 /proc/2",
            "[TOKEN] 17 test\n0",
            "CapEff:\t0000000000000000\nbarred"
        ]
    );
    assert_eq!(outputs[2]["files"][0]["text"], "[TOKEN]\n");
}

#[tokio::test]
async fn it_sees_only_its_mounts_and_changes_only_the_writable_ones() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir_all(path("project/src")).unwrap();
    for name in ["private.txt", "data.csv", "project/README"] {
        fs::write(path(name), name).unwrap();
    }
    let sandbox = shell()
        .mount_writable(path("project/src"), "src")
        .mount(path("project"), ".")
        .mount(path("data.csv"), "/data/a.csv");
    let hidden = format!(
        "for p in {} {} /home /var /etc/passwd /usr/src; do test -e $p && echo $p; done",
        path("private.txt").display(),
        env!("CARGO_MANIFEST_DIR")
    );
    let programs = [
        &*hidden,
        "cat README; echo; cat /data/a.csv",
        "for p in README new /data/a.csv /usr/bin/new /usr/lib/new /new /dev/new src/new /tmp/new; do echo x 2>/dev/null > $p && echo $p; done",
    ];
    let outputs = run(tool(sandbox), &programs).await;
    assert_eq!(printed(&outputs), ["", "project/README\ndata.csv", "src/new\n/tmp/new"]);
    assert_eq!(outputs[2]["files"], json!([{"path": "src/new", "bytes": 2, "text": "x\n"}]));
    assert_eq!(fs::read_to_string(path("project/src/new")).unwrap(), "x\n");
}

#[tokio::test]
async fn a_link_or_a_pipe_that_it_leaves_is_not_followed() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir_all(path("work/conf/public")).unwrap();
    fs::create_dir_all(path("private/public")).unwrap();
    fs::write(path("private/public/key"), "hunter2").unwrap();
    symlink(path("private"), path("work/earlier")).unwrap();
    let private = path("private").display().to_string();
    let leaving = format!(
        "cat earlier/public/key; ln -s {private}/public/key a.txt; mkfifo b.txt; mv conf old; ln -s {private} conf"
    );
    let scene = Scene::new([running(&[&leaving, "cat /conf/key"]), done()]);
    let sandbox = shell().workspace(Workspace::at(path("work"))).mount(path("work/conf/public"), "/conf");
    scene.run(scene.agent().tool(tool(sandbox))).await;

    assert!(path("work/a.txt").is_symlink() && !scene.everything_sent().contains("hunter2"));
    assert_error(&scene.results()[1], "a mount passes through the link `conf`");
}
