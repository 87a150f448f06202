use std::cell::{Cell, RefCell};
use std::fs;

use super::*;

#[tokio::test]
async fn it_refuses_to_start_and_names_the_missing_credentials() {
    let folder = TempDir::new().unwrap();
    let given = [
        ("RADIATOR_API_TOKEN", TOKEN),
        ("RADIATOR_USERNAME", USERNAME),
    ];
    let output = command(folder.path(), SQLITE, &SERVE)
        .envs(given)
        .output()
        .await
        .unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        said.contains("lacks RADIATOR_PASSWORD, RADIATOR_SESSION_SECRET:"),
        "{said}"
    );
}

#[tokio::test]
async fn the_first_folder_with_a_credential_wins_and_is_reread() {
    let folder = TempDir::new().unwrap();
    let [own, generated] = ["own", "generated"].map(|name| folder.path().join(name));
    fs::create_dir(&generated).unwrap();
    for (name, value) in CREDENTIALS {
        fs::write(generated.join(name), value).unwrap();
    }
    let folders = ["--secrets-dir", "own", "--secrets-dir", "generated"];
    let server = Server::start_in(folder, |command| command.args(folders)).await;
    assert_eq!(server.get("/api/runs").await.status(), 200);

    fs::create_dir(&own).unwrap();
    fs::write(own.join("RADIATOR_API_TOKEN"), "\u{feff}rotated\r\n").unwrap();
    assert_eq!(server.get("/api/runs").await.status(), 401);
    let rotated = server
        .request(Method::GET, "/api/runs")
        .header("authorization", "bEARER rotated");
    assert_eq!(rotated.send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_kill_during_uploads_loses_nothing_that_was_acknowledged() {
    const BATCH: usize = 30;
    let database = new_database()
        .await
        .replace(SQLITE, "sqlite://new folder/100%.db");
    let mut server = Server::start_on(TempDir::new().unwrap(), database, credentials).await;
    let id = server.open(json!({})).await;
    let (next, acknowledged) = (Cell::new(0), RefCell::new(Vec::new()));
    for kill_after in [5, 12, 20] {
        let (http, url) = (
            &server.http,
            format!("{}/api/ingest/runs/{id}/results", server.url),
        );
        let process = RefCell::new(&mut server.process);
        let upload = async || loop {
            let first = next.replace(next.get() + BATCH);
            let results = (first..first + BATCH).map(|n| asset(n, "PASSED", json!({})));
            let batch = json!({"results": Vec::from_iter(results)});
            let Ok(answer) = http.post(&url).bearer_auth(TOKEN).json(&batch).send().await else {
                return;
            };
            assert_eq!(answer.status(), 200);
            acknowledged.borrow_mut().push(first);
            if acknowledged.borrow().len() >= kill_after {
                process.borrow_mut().start_kill().unwrap();
            }
        };
        tokio::join!(upload(), upload(), upload());
        server.process.wait().await.unwrap();

        server = Server::start_on(server.folder, server.database, credentials).await;
        let run = server.json(&format!("/api/runs/{id}")).await;
        let stored = run["results"].as_array().unwrap();
        for first in acknowledged.borrow().iter() {
            let id = format!("Asset_{first}");
            assert!(stored.iter().any(|asset| asset["asset_id"] == id), "{id}");
        }
        assert_eq!(stored.len() % BATCH, 0, "a batch is whole or absent");
        assert_eq!(run["arrived"]["assets"]["passed"], stored.len());
    }
}

#[tokio::test]
#[ignore = "needs ASSAY_TEST_POSTGRES"]
async fn a_postgres_that_cannot_be_trusted_or_entered_is_refused_without_its_password() {
    let (folder, good) = (TempDir::new().unwrap(), new_database().await);
    let (address, _) = good.split_once('?').unwrap();
    let mut wrong_password = url::Url::parse(&good).unwrap();
    let password = wrong_password.password().unwrap().to_owned();
    wrong_password
        .set_password(Some(&format!("{password}x")))
        .unwrap();
    for (url, cause) in [
        (format!("{address}?sslmode=verify-full"), "UnknownIssuer"),
        (format!("{address}?sslmode=verify-full"), "?sslrootcert="),
        (wrong_password.into(), "password authentication failed"),
    ] {
        let mut command = command(folder.path(), &url, &SERVE);
        let output = credentials(&mut command).output().await.unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(said.contains(cause) && !said.contains(&password), "{said}");
    }
}

#[tokio::test]
async fn an_administrator_can_open_reads_but_never_writes() {
    let server = Server::start_in(TempDir::new().unwrap(), |command| {
        credentials(command).env("RADIATOR_OPEN_READS", "true")
    });
    let server = server.await;
    for (method, path, expected) in [
        (Method::GET, "/", 200),
        (Method::GET, "/api/runs", 200),
        (Method::POST, "/api/ingest/runs", 401),
    ] {
        let answer = server.request(method, path).send().await.unwrap();
        assert_eq!(answer.status(), expected, "{path}");
    }
}

#[tokio::test]
async fn sigterm_ends_it_cleanly() {
    let mut server = Server::start().await;
    server.open(json!({})).await;
    let kill = format!("kill {}", server.process.id().unwrap());
    Command::new("sh")
        .args(["-c", &kill])
        .status()
        .await
        .unwrap();
    assert!(server.process.wait().await.unwrap().success());
    assert!(!server.folder.path().join("radiator.db-wal").exists());
}

#[tokio::test]
async fn two_servers_on_one_database_never_give_out_one_number() {
    let first = Server::start().await;
    let file = first.folder.path().join("radiator.db");
    let database = (first.database).replace(SQLITE, &format!("sqlite://{}", file.display()));
    let second = Server::start_on(TempDir::new().unwrap(), database, credentials).await;
    for _ in 0..20 {
        let same = json!({"run_id": Uuid::new_v4()});
        tokio::join!(first.open(same.clone()), second.open(same));
        tokio::join!(first.open(json!({})), second.open(json!({})));
    }
    let runs = first.json("/api/runs?limit=100").await;
    let runs = runs.as_array().unwrap().iter();
    let numbers = Vec::from_iter(runs.rev().map(|run| run["number"].as_i64().unwrap()));
    assert_eq!(numbers, Vec::from_iter(1..=60));
}
