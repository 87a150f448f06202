//! Settles where queries go and in which TRAPI version, asking SmartAPI what the step leaves open.

use std::cmp::Reverse;
use std::time::Duration;

use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::Value;
use tracing::{info, warn};

use crate::api::Suite;
use crate::config::{BaseUrl, Layer};
use crate::plan::trapi::Version;
use crate::plan::{Endpoint, Refusal, Registry, Step};
use crate::results::Reason;
use crate::runner::http::{self, Cause, Client, Failure};
use crate::runner::json::{Reader, too_large};
use crate::text;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_SERVERS: usize = 1000;
/// For `auto`, when nothing says which version the target speaks.
const FALLBACK: Version = Version::V2_0;

pub struct Destination {
    pub url: BaseUrl,
    pub version: Version,
}

/// One of the target's servers, of the environment's maturity.
#[derive(Debug)]
struct Server {
    url: BaseUrl,
    /// As registered.
    version: String,
}

/// Where the target is, for user code, which may have none.
pub async fn address(client: &Client, step: &Step) -> Result<Option<BaseUrl>, Refusal> {
    match (&step.target.url, &step.registry) {
        (None, Some(_)) => Ok(Some(look_up(client, step, None).await?.url)),
        (url, _) => Ok(url.clone()),
    }
}

pub async fn locate(client: &Client, step: &Step, suite: &Suite) -> Result<Destination, Refusal> {
    let (name, chosen) = (&step.target.name, Version::chosen_by(suite));
    let Some(url) = step.target.url.clone() else {
        return look_up(client, step, chosen).await;
    };
    let known = match (chosen, &step.registry) {
        (Some(version), _) => Ok((version, "as the run asks")),
        (None, None) => Err("its environment has no registry".to_owned()),
        (None, Some(registry)) => {
            let why = "the newest that it is registered with, though perhaps at another address";
            let version = registered_version(client, registry, &step.target).await;
            version.map(|version| (version, why))
        }
    };
    let (version, why) = known.unwrap_or_else(|why| {
        warn!("Cannot tell which TRAPI version {name} speaks: {why}");
        (
            FALLBACK,
            "for want of better; set trapiVersion if it speaks 1.6",
        )
    });
    info!("Querying {name} at {url} in TRAPI {version}, {why}");
    Ok(Destination { url, version })
}

async fn registered_version(
    client: &Client,
    registry: &Registry,
    target: &Endpoint,
) -> Result<Version, String> {
    let servers = servers(client, registry, target).await;
    let servers =
        servers.map_err(|failure| format!("{} is unreadable: {failure}", registry.url))?;
    let own = servers
        .iter()
        .filter(|server| registry.maturity.is_some() || allows(registry, &server.url));
    let newest = own.filter_map(|server| Version::of(&server.version)).max();
    let url = &registry.url;
    newest.ok_or_else(|| format!("{url} lists no 1.6 or 2.0 server of it in this environment"))
}

async fn look_up(
    client: &Client,
    step: &Step,
    chosen: Option<Version>,
) -> Result<Destination, Refusal> {
    let unreadable = |why: String| Refusal {
        reason: Reason::RegistryUnreadable,
        message: format!(
            "Cannot look up {}: {why}. {}",
            step.target.name,
            way_round(step)
        ),
    };
    let registry = step
        .registry
        .as_ref()
        .ok_or_else(|| unreadable("there is no registry".into()))?;
    let servers = servers(client, registry, &step.target).await;
    let servers = servers.map_err(|failure| unreadable(format!("{}: {failure}", registry.url)))?;
    let found = choose(step, registry, &servers, chosen)?;
    info!(
        "Querying {} at {} in TRAPI {}, {} that {} lists for {} (it lists: {})",
        step.target.name,
        found.url,
        found.version,
        if chosen.is_some() {
            "the first server of that version"
        } else {
            "the newest"
        },
        registry.url,
        step.environment,
        listing(&servers),
    );
    Ok(found)
}

/// Of the servers that may be used: the newest version, then HTTPS, then the first listed.
fn choose(
    step: &Step,
    registry: &Registry,
    servers: &[Server],
    chosen: Option<Version>,
) -> Result<Destination, Refusal> {
    let (name, env) = (&step.target.name, &step.environment);
    let spoken = servers.iter().filter_map(|server| {
        let version =
            Version::of(&server.version).filter(|&own| chosen.is_none_or(|one| one == own))?;
        Some(Destination {
            url: server.url.clone(),
            version,
        })
    });
    let best = spoken.min_by_key(|server| {
        let is_secure = server.url.url().scheme() == "https";
        Reverse((allows(registry, &server.url), server.version, is_secure))
    });
    let (reason, message) = match best {
        Some(server) if allows(registry, &server.url) => return Ok(server),
        Some(Destination { url, .. }) => (
            Reason::TargetNotAllowed,
            format!(
                "The registry puts {name} at {url}, which is not a host of environment {env}, so its runs could overlap with others. Add {} to environments.{env}.hosts in Assay's config.",
                url.host()
            ),
        ),
        None => (
            Reason::UnknownTarget,
            format!(
                "No {name} is registered for environment {env} with TRAPI {} ({} lists: {}). {}",
                chosen.map_or("1.6 or 2.0".to_owned(), |version| version.to_string()),
                registry.url,
                listing(servers),
                way_round(step),
            ),
        ),
    };
    Err(Refusal { reason, message })
}

fn allows(registry: &Registry, url: &BaseUrl) -> bool {
    let hosts = registry.hosts.as_ref();
    hosts.is_none_or(|hosts| hosts.iter().any(|host| host.matches(url)))
}

fn listing(servers: &[Server]) -> String {
    let shown = |server: &Server| text::line(&format!("{} at {}", server.version, server.url), 120);
    let distinct: IndexSet<String> = servers.iter().map(shown).collect();
    text::clip(&text::list(distinct), 500)
}

fn way_round(step: &Step) -> String {
    let (name, env) = (&step.target.name, &step.environment);
    format!("Give the target a url, or add environments.{env}.services.{name} to Assay's config.")
}

async fn servers(
    client: &Client,
    registry: &Registry,
    target: &Endpoint,
) -> Result<Vec<Server>, Failure> {
    let mut url = match registry.url.url() {
        whole if whole.path().ends_with("/query") => whole.clone(),
        _ => registry.url.join("api/query"),
    };
    url.set_query(Some("limit=1000&q=TRAPI"));
    let fetch = || async {
        let response = http::send(client.http.get(url.clone()).timeout(TIMEOUT)).await?;
        read(response.into(), target, registry.maturity.as_deref()).await
    };
    http::retry_read(2, fetch).await
}

/// Each hit is a whole OpenAPI document, of which only `info` and `servers` are kept.
async fn read(
    mut json: Reader,
    target: &Endpoint,
    maturity: Option<&str>,
) -> Result<Vec<Server>, Failure> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Hit {
        info: Value,
        servers: Value,
    }
    let mut found = None;
    let is_object = json.enter_object().await?;
    while is_object && json.skip_to("hits").await? {
        let servers: &mut Vec<Server> = found.get_or_insert_default();
        let is_array = json.enter_array().await?;
        while is_array && json.next_item().await? {
            let hit = json.parse::<Option<Hit>>().await?.unwrap_or_default();
            if describes(&hit.info, target) {
                let listed = hit.servers.as_array().into_iter().flatten();
                servers.extend(listed.filter_map(|listed| server(&hit.info, listed, maturity)));
            }
            if servers.len() > MAX_SERVERS {
                return Err(too_large(format!("{MAX_SERVERS} servers for one service")));
            }
        }
    }
    json.finish().await?;
    found.ok_or_else(|| Failure::new(Cause::UnreadableBody, "The reply has no hits"))
}

fn describes(info: &Value, target: &Endpoint) -> bool {
    let own = &info["x-translator"];
    says(&own["infores"], &format!("infores:{}", target.name))
        || (target.layer == Layer::Ars && says(&own["component"], "ars"))
}

fn server(info: &Value, listed: &Value, maturity: Option<&str>) -> Option<Server> {
    let server = Server {
        url: listed["url"].as_str()?.parse().ok()?,
        version: text::line(info["x-trapi"]["version"].as_str()?, 32),
    };
    maturity
        .is_none_or(|own| says(&listed["x-maturity"], own))
        .then_some(server)
}

fn says(value: &Value, word: &str) -> bool {
    value
        .as_str()
        .is_some_and(|text| text.trim().eq_ignore_ascii_case(word.trim()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::yaml::parse;
    use crate::config::Config;
    use crate::plan::{Place, resolve};

    /// What a run on `ci` makes of a registry's reply. Nothing is contacted.
    async fn found(
        place: Place<'_>,
        name: &str,
        chosen: Option<Version>,
    ) -> Result<String, Refusal> {
        let hit = |name: &str, version: &str, servers: &[(&str, &str)]| {
            let servers = servers
                .iter()
                .map(|(url, maturity)| json!({"url": url, "x-maturity": maturity}));
            let info = json!({"x-translator": {"infores": format!("infores:{name}")}, "x-trapi": {"version": version}});
            json!({"paths": {}, "servers": Value::from_iter(servers), "info": info})
        };
        let reply = json!({"hits": [
            {"info": 1, "servers": "none"},
            hit("ars", "1.6.0", &[("https://old.ci.transltr.io", "staging")]),
            hit("ars", "2.0.0", &[
                ("https://ars.transltr.io", "production"),
                ("/relative", "staging"),
                ("http://plain.ci.transltr.io", "staging"),
                ("https://first.ci.transltr.io/", "staging"),
                ("https://second.ci.transltr.io", "staging"),
            ]),
            hit("arax", "1.6.0", &[("https://arax.transltr.io", "staging")]),
            hit("bte", "1.5.0", &[("https://bte.ci.transltr.io", "staging")]),
        ]});
        let spec = parse(&format!(
            "{{environment: ci, suite: {{name: s}}, target: {{name: {name}}}}}"
        ));
        let step = resolve(&spec, &Config::load(None).unwrap(), place).unwrap();
        let registry = step.registry.as_ref().unwrap();
        let servers = read(
            Reader::of(reply.to_string()),
            &step.target,
            registry.maturity.as_deref(),
        );
        let found = choose(&step, registry, &servers.await.unwrap(), chosen)?;
        Ok(format!("{} {}", found.url.host(), found.version))
    }

    #[tokio::test]
    async fn of_several_servers_one_is_chosen() {
        let ars = async |version| found(Place::Local, "ars", version).await.unwrap();
        assert_eq!(ars(None).await, "first.ci.transltr.io 2.0.0");
        assert_eq!(ars(Some(Version::V1_6)).await, "old.ci.transltr.io 1.6.0");
        let refusal = found(Place::Local, "bte", None).await.unwrap_err();
        assert!(
            refusal.message.contains("lists: 1.5.0 at https://bte"),
            "{refusal}"
        );
    }

    #[tokio::test]
    async fn in_a_cluster_a_server_outside_the_footprint_is_refused() {
        assert!(found(Place::Local, "arax", None).await.is_ok());
        let refusal = found(Place::Namespace("team"), "arax", None)
            .await
            .unwrap_err();
        assert_eq!(refusal.reason, Reason::TargetNotAllowed);
        assert!(
            refusal
                .message
                .contains("Add arax.transltr.io to environments.ci.hosts")
        );
    }
}
