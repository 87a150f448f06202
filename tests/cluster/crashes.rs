//! An operator that dies after each of its writes, and one that is away while a pod disappears.

use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use assay::api::ConditionType::{Executed, Passed};
use assay::api::{RunCycle, Truth};
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{Method, Request, Response, header};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::installation::{kubectl, scale};
use crate::lab::{BUNDLED, Lab, answer, eventually};

/// An operator for one namespace, behind a proxy that kills it instead of confirming a write.
struct Mayfly {
    command: Command,
    process: Child,
    lives: usize,
}

impl Drop for Mayfly {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

type Proxy = (kube::Client, Arc<Mutex<Option<Mayfly>>>);

async fn relay(
    State((client, mayfly)): State<Proxy>,
    mut parts: Parts,
    body: Bytes,
) -> Response<Body> {
    let is_aside = |kind| parts.uri.path().contains(kind);
    let is_write = parts.method != Method::GET
        && !["/leases", "/tokenreviews", "/events"]
            .into_iter()
            .any(is_aside);
    let mut one_at_a_time = match is_write {
        true => Some(mayfly.lock().await),
        false => None,
    };
    parts.headers.remove(header::HOST);
    let request = Request::from_parts(parts, body.to_vec().into());
    let response = client.send(request).await.unwrap();
    if let Some(Some(mayfly)) = one_at_a_time.as_deref_mut()
        && response.status().is_success()
    {
        mayfly.process.kill().unwrap();
        mayfly.process.wait().unwrap();
        mayfly.process = mayfly.command.spawn().unwrap();
        mayfly.lives += 1;
    }
    response.map(Body::new)
}

fn hatch(lab: &Lab, proxy: std::net::SocketAddr, folder: &std::path::Path) -> Mayfly {
    let installed =
        kubectl(r"-n assay get configmap assay-config -o jsonpath={.data.config\.yaml}");
    let mut installed: Value = serde_yaml::from_str(&installed).unwrap();
    // Outside a pod, it has no image of its own to give its runners.
    installed["runner"]["image"] = "localhost/assay:dev".into();
    let config = json!({
        "environments": {&lab.name: installed["environments"][&lab.name]},
        "runner": installed["runner"],
    });
    let kubeconfig = json!({
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "namespace": lab.name}}],
        "clusters": [{"name": "it", "cluster": {"server": format!("http://{proxy}")}}],
    });
    let write = |name, value: Value| {
        std::fs::write(folder.join(name), value.to_string()).unwrap();
        folder.join(name)
    };
    let intake = format!("{}:18080", std::env::var("CLUSTER_HOST_IP").unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_assay"));
    command
        .args(["operator", "--watch-namespace", &lab.name])
        .args(["--listen", &intake, "--metrics-listen", "127.0.0.1:0"])
        .args(["--intake-url", &format!("http://{intake}"), "--config"])
        .arg(write("config", config))
        .env_clear()
        .env("KUBECONFIG", write("kubeconfig", kubeconfig))
        // As a container that restarts in its pod, it takes its Lease back at once.
        .env("POD_UID", "mayfly")
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Mayfly {
        process: command.spawn().unwrap(),
        command,
        lives: 1,
    }
}

async fn a_cycle_whose_operator_dies_after_every_write(lab: &Lab) {
    let (folder, mayfly) = (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(None)));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    *mayfly.lock().await = Some(hatch(lab, listener.local_addr().unwrap(), folder.path()));
    let proxy = axum::Router::new()
        .fallback(relay)
        .with_state((lab.client.clone(), mayfly.clone()));
    tokio::spawn(axum::serve(listener, proxy).into_future());

    let steps = ["a", "b", "c"].map(|name| format!("{{name: {name}, {BUNDLED}}}"));
    lab.apply("RunCycle", "it", &format!("steps: [{}]", steps.join(", ")));
    let round = lab.round_finished::<RunCycle>("it").await;
    let grants = async || lab.kubectl("get configmap assay-ledger -o jsonpath={.data}");
    eventually("an empty ledger", grants, String::is_empty).await;
    let lives = mayfly.lock().await.take().unwrap().lives;
    assert!(lives > 40, "{lives}");

    assert_eq!(round.conditions.status(Passed), Truth::True, "{round:#?}");
    let mut periods = Vec::new();
    for step in &round.steps {
        periods.push(lab.busy(&lab.finished(&step.test_run).await).await);
    }
    assert!(
        periods.is_sorted_by(|a, b| a.until <= b.from),
        "{periods:?}"
    );
    assert_eq!(lab.log().await.len(), 3 * 2);
    assert_eq!(
        lab.kubectl("get trun,jobs,pods -o name").lines().count(),
        3 * 3
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs a cluster"]
async fn no_crash_repeats_a_step_and_a_job_that_went_unseen_is_lost() {
    let mut lab = Lab::alone("latency: 5m").await;
    lab.apply("TestRun", "swept", &format!("timeLimit: 1m, {BUNDLED}"));
    lab.querying("swept").await;
    scale("assay", "operator", 0);
    lab.kubectl("delete pods,jobs --all --force --grace-period 0");
    a_cycle_whose_operator_dies_after_every_write(&lab.another("latency: 200ms").await).await;
    scale("assay", "operator", 1);
    lab.let_others_in();

    let swept = lab.finished("swept").await;
    assert_eq!(
        [Executed, Passed].map(|type_| answer(&swept, type_)),
        ["False/Lost", "Unknown/NotExecuted"]
    );
    assert_eq!(lab.kubectl("get jobs -o name"), "");
    assert_eq!(lab.log().await.len(), 2);
}
