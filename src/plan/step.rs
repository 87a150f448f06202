//! A spec and the administrator's configuration, resolved into work that is allowed.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{Footprint, Sandbox, footprint, trapi};
use crate::api::{self, Duration, Golden, Parameter, Parameters, Program, Suite, TestRunSpec};
use crate::config::{BaseUrl, Config, Environment, HostPattern, Layer, Normalizer};
use crate::results::{Labels, Outcome, Reason, RunCreate, label};
use crate::text::list;

const ARS: &str = "ars";
const DEFAULT_TIME_LIMIT: Duration = Duration::from_mins(4 * 60);

/// Everything that a runner needs. It is stored in the ledger and sent to runner pods.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub environment: String,
    pub target: Endpoint,
    pub work: Work,
    /// Set if the work is user code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    #[serde(default, skip_serializing_if = "Parameters::is_empty")]
    pub parameters: Parameters,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<Registry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<api::Expect>,
    pub time_limit: Duration,
    pub footprint: Footprint,
    /// The longest settle time in the footprint.
    pub settle: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Work {
    Suite(Box<SuiteWork>),
    Golden(Box<GoldenWork>),
    Program(Box<Program>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GoldenWork {
    pub golden: Golden,
    /// Whether output replaces its golden file. Only a run in this process can ask for that.
    #[serde(skip)]
    pub updates: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SuiteWork {
    pub suite: Suite,
    pub source: Source,
    pub normalizer: Normalizer,
    /// The spec names no target, so the ARS stands in.
    #[serde(default)]
    pub has_default_target: bool,
}

impl Step {
    pub fn suite(&self) -> Option<&SuiteWork> {
        match &self.work {
            Work::Suite(suite) => Some(suite),
            _ => None,
        }
    }

    /// The ConfigMap that the runner must find as a folder.
    pub fn config_map(&self) -> Option<&str> {
        match self.suite().map(|suite| &suite.source) {
            Some(Source::ConfigMap(name)) => Some(name),
            _ => self.sandbox.as_ref()?.config_map.as_deref(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    /// Without `infores:`.
    pub name: String,
    pub layer: Layer,
    /// None until the registry has been asked.
    pub url: Option<BaseUrl>,
}

impl Endpoint {
    fn none() -> Self {
        Self {
            name: ARS.to_owned(),
            layer: Layer::Ars,
            url: None,
        }
    }
}

/// Where a runner finds its target's address and TRAPI version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Registry {
    pub url: BaseUrl,
    pub maturity: Option<String>,
    /// Where a server may be, if that is limited.
    pub hosts: Option<Vec<HostPattern>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Bundled,
    ConfigMap(String),
    Folder(std::path::PathBuf),
    Zip {
        url: BaseUrl,
        /// Where the download may be redirected to, if that is limited.
        hosts: Option<Vec<HostPattern>>,
    },
    /// A zip that this process already holds.
    #[serde(skip)]
    Downloaded {
        url: BaseUrl,
        archive: bytes::Bytes,
    },
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Bundled => f.write_str("the bundled suites"),
            Self::ConfigMap(name) => write!(f, "ConfigMap {name}"),
            Self::Folder(path) => path.display().fmt(f),
            Self::Zip { url, .. } | Self::Downloaded { url, .. } => url.fmt(f),
        }
    }
}

/// Where a step runs. Only in a cluster does the administrator limit what it may contact.
#[derive(Clone, Copy, Debug)]
pub enum Place<'a> {
    Local,
    Namespace(&'a str),
}

/// Why a spec cannot run, and how to fix that.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub reason: Reason,
    pub message: String,
}

impl Refusal {
    pub fn outcome(&self, now: DateTime<Utc>) -> Outcome {
        Outcome::new(self.reason, &self.message, now)
    }
}

fn refuse<T>(reason: Reason, message: String) -> Result<T, Refusal> {
    Err(Refusal { reason, message })
}

pub fn resolve(spec: &TestRunSpec, config: &Config, place: Place) -> Result<Step, Refusal> {
    let name = &spec.environment;
    let environment = environment(name, config, place)?;
    check_depth(spec)?;
    let mut target = endpoint(spec, environment, place);
    let mut registry = registry(environment, place);
    let (work, sandbox) = match spec.work() {
        api::Work::Suite(suite) => {
            let suite = suite_work(suite, spec, environment, config, place)?;
            (Work::Suite(suite.into()), None)
        }
        api::Work::Golden(golden) => {
            if spec.target.is_none() {
                // Never the ARS, which would be sent Instabase's token.
                let service = environment.services.get("instabase");
                let url = service.map(|service| service.url.clone());
                target = Ok(Endpoint {
                    name: service.map_or("golden", |_| "instabase").to_owned(),
                    url,
                    ..Endpoint::none()
                });
            }
            let sandbox = Sandbox::new(&golden.image, &golden.from, &golden.secrets);
            let work = GoldenWork {
                golden,
                updates: false,
            };
            (Work::Golden(work.into()), Some(sandbox))
        }
        api::Work::Program(program) => {
            let sandbox = Sandbox::new(&program.image, &program.from, &program.secrets);
            (Work::Program(program.into()), Some(sandbox))
        }
    };
    let sandbox = sandbox.map(|sandbox| sandbox.allowed(&work, config, place));
    let sandbox = sandbox.transpose()?;
    if spec.target.is_none() && spec.suite.is_none() {
        // User code may need no service, so none is looked for.
        target = target.or_else(|_| Ok(Endpoint::none()));
        registry = None;
    }
    let target = target?;
    let footprint = footprint::derive(config, name, target.url.as_ref());
    let settles = footprint
        .iter()
        .map(|name| config.environments[name].settle);
    Ok(Step {
        environment: name.clone(),
        target,
        work,
        sandbox,
        parameters: spec.parameters.clone(),
        registry,
        expect: spec.terms.expect,
        time_limit: spec.time_limit.unwrap_or(DEFAULT_TIME_LIMIT),
        settle: settles.max().unwrap_or_default(),
        footprint,
    })
}

fn suite_work(
    mut suite: Suite,
    spec: &TestRunSpec,
    environment: &Environment,
    config: &Config,
    place: Place,
) -> Result<SuiteWork, Refusal> {
    let name = &spec.environment;
    let source = source(&suite, config, place)?;
    let Some(normalizer) = environment.node_normalizer.clone() else {
        return refuse(
            Reason::EnvironmentIncomplete,
            format!(
                "Environment {name} has no normalizer. Set environments.{name}.nodeNormalizer in Assay's config to its URL, or to none."
            ),
        );
    };
    for (key, value) in &spec.parameters {
        // A matrix has no other way to spell `true` or `0.5`.
        let value = match value {
            Parameter::Number(number) => (*number).into(),
            Parameter::Text(text) => text.parse().unwrap_or(json!(text)),
        };
        let sent = suite.query_parameters.get_or_insert_default();
        sent.insert(key.clone(), value);
    }
    trapi::parameters(&suite, name, trapi::Version::chosen_by(&suite))?;
    Ok(SuiteWork {
        has_default_target: spec.target.is_none(),
        suite,
        source,
        normalizer,
    })
}

/// How a run is filed in the radiator, whether or not it can happen.
pub fn describe(
    spec: &TestRunSpec,
    step: Option<&Step>,
    run_id: Uuid,
    cycle_id: Option<Uuid>,
    now: DateTime<Utc>,
) -> RunCreate {
    let target = spec.target.as_ref();
    let target = target.filter(|target| target.url.is_some() || target_name(spec) != ARS);
    let suite = spec.suite.as_ref();
    RunCreate {
        run_id,
        cycle_id,
        suite: series(spec),
        started_at: now,
        revision: spec.terms.revision.clone(),
        env: Some(spec.environment.clone()),
        target: target.map(|target| target.name.clone()),
        target_url: target.and_then(|target| target.url.clone()),
        query_type: suite.and_then(|suite| Some(suite.query_type?.to_string())),
        harness_version: Some(format!("assay {}", env!("CARGO_PKG_VERSION"))),
        tests_source: step.and_then(|step| Some(step.suite()?.source.to_string())),
        labels: labels(spec),
        concurrency: suite.map(|suite| suite.concurrency() as i64),
        ..RunCreate::default()
    }
}

fn labels(spec: &TestRunSpec) -> Labels {
    let suite = spec.suite.as_ref();
    let profile = suite.and_then(|suite| suite.performance.as_ref()?.profile);
    let kind = match spec.work() {
        api::Work::Suite(_) => None,
        api::Work::Golden(_) => Some("golden"),
        api::Work::Program(_) => Some("program"),
    };
    let own = [
        (label::SCENARIO, Some(spec.work().name().to_owned())),
        (label::KIND, kind.map(str::to_owned)),
        (label::ENVIRONMENT, Some(spec.environment.clone())),
        (
            label::TARGET,
            spec.target.as_ref().map(|_| target_name(spec)),
        ),
        (
            label::QUERY_TYPE,
            suite.and_then(|suite| Some(suite.query_type?.to_string())),
        ),
        (label::PROFILE, profile.map(|profile| profile.to_string())),
        (label::GIT_BRANCH, spec.terms.revision.clone()),
    ];
    let own = own
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let parameters = spec.parameters.iter();
    let parameters =
        parameters.map(|(name, value)| (label::PARAMETER.to_owned() + name, value.to_string()));
    own.chain(parameters).collect()
}

/// Each combination of parameters has a history of its own, under a name such as `login[users=2]`.
fn series(spec: &TestRunSpec) -> String {
    const LONGEST: usize = 255;
    let mut name = spec.work().name().to_owned();
    // The radiator takes all before the last slash for a suite's folder.
    if spec.suite.is_none() {
        name = name.replace('/', ".");
    }
    if spec.parameters.is_empty() {
        return name;
    }
    let pairs = spec
        .parameters
        .iter()
        .map(|(key, value)| format!("{key}={value}"));
    let mut pairs = Vec::from_iter(pairs).join(",").replace('/', "%2F");
    if name.len() + pairs.len() + 2 > LONGEST || pairs.contains(char::is_control) {
        pairs = hex::encode(&Sha256::digest(&pairs)[..8]);
    }
    format!("{name}[{pairs}]")
}

fn check_depth(spec: &TestRunSpec) -> Result<(), Refusal> {
    use api::free_form::{MAX_DEPTH, is_too_deep};
    let (reason, field) = match (&spec.suite, &spec.program) {
        (Some(suite), _) if is_too_deep(&suite.query_parameters) => {
            (Reason::InvalidQueryParameters, "suite.queryParameters")
        }
        (_, Some(program)) if is_too_deep(&program.values) => {
            (Reason::ProgramNotStarted, "program.values")
        }
        _ => return Ok(()),
    };
    refuse(
        reason,
        format!("{field} is nested more than {MAX_DEPTH} deep."),
    )
}

fn environment<'a>(
    name: &str,
    config: &'a Config,
    place: Place,
) -> Result<&'a Environment, Refusal> {
    let Some(environment) = config.environments.get(name) else {
        let enabled = config
            .environments
            .iter()
            .filter(|(_, other)| other.enabled);
        let known = list(enabled.map(|(name, _)| name));
        return refuse(
            Reason::UnknownEnvironment,
            format!(
                "There is no environment {name}. Set spec.environment to one of {known}, or add environments.{name} to Assay's config."
            ),
        );
    };
    match (place, &environment.namespaces) {
        _ if !environment.enabled => refuse(
            Reason::EnvironmentNotAllowed,
            format!(
                "Environment {name} is switched off. Set environments.{name}.enabled in Assay's config to use it."
            ),
        ),
        (Place::Namespace(namespace), Some(allowed)) if !allowed.iter().any(|n| n == namespace) => {
            refuse(
                Reason::EnvironmentNotAllowed,
                format!(
                    "Namespace {namespace} may not use environment {name}. Add it to environments.{name}.namespaces in Assay's config."
                ),
            )
        }
        _ => Ok(environment),
    }
}

fn agent_name(name: &str) -> String {
    name.trim_start_matches("infores:").to_lowercase()
}

fn target_name(spec: &TestRunSpec) -> String {
    agent_name(spec.target.as_ref().map_or(ARS, |target| &target.name))
}

fn endpoint(
    spec: &TestRunSpec,
    environment: &Environment,
    place: Place,
) -> Result<Endpoint, Refusal> {
    let name = target_name(spec);
    let mut services = environment.services.iter();
    let service = services.find_map(|(key, service)| (agent_name(key) == name).then_some(service));
    let written = spec.target.as_ref().and_then(|target| target.url.as_ref());
    let url = match (written, service) {
        (Some(url), _) => Some(allowed_target(url, &spec.environment, environment, place)?),
        (None, Some(service)) => Some(service.url.clone()),
        (None, None) if environment.registry.is_some() => None,
        (None, None) => {
            let (env, known) = (&spec.environment, list(environment.services.keys()));
            return refuse(
                Reason::UnknownTarget,
                format!(
                    "Environment {env} has no service {name} (it has: {known}). Give the target a url, or add environments.{env}.services.{name} to Assay's config."
                ),
            );
        }
    };
    let usual_layer = if name == ARS { Layer::Ars } else { Layer::Ara };
    let layer = service
        .and_then(|service| service.layer)
        .unwrap_or(usual_layer);
    Ok(Endpoint { name, layer, url })
}

/// In a cluster, the footprint covers the environment's hosts and no others. Without a maturity,
/// only those hosts tell its servers from another environment's.
fn registry(environment: &Environment, place: Place) -> Option<Registry> {
    let is_limited = matches!(place, Place::Namespace(_)) || environment.maturity.is_none();
    Some(Registry {
        url: environment.registry.clone()?,
        maturity: environment.maturity.clone(),
        hosts: is_limited.then(|| environment.hosts.clone()),
    })
}

fn allowed_target(
    written: &str,
    name: &str,
    environment: &Environment,
    place: Place,
) -> Result<BaseUrl, Refusal> {
    let url: BaseUrl = written.parse().or_else(|error| {
        refuse(
            Reason::TargetNotAllowed,
            format!("The target's url {error}."),
        )
    })?;
    match place {
        Place::Namespace(namespace) if !environment.has_host(&url) => {
            let (host, hosts) = (url.host(), list(&environment.hosts));
            url.as_service_in(namespace).ok_or_else(|| Refusal {
                reason: Reason::TargetNotAllowed,
                message: format!(
                    "{host} is not a host of environment {name} (it has: {hosts}). Point the target's url at one of those or at a Service in namespace {namespace}, or add {host} to environments.{name}.hosts in Assay's config."
                ),
            })
        }
        _ => Ok(url),
    }
}

fn source(suite: &Suite, config: &Config, place: Place) -> Result<Source, Refusal> {
    let from = suite.from.clone().unwrap_or_default();
    if let Some(name) = from.config_map {
        return Ok(Source::ConfigMap(name));
    }
    if from.bundled == Some(true) {
        return Ok(Source::Bundled);
    }
    let default = &config.suites.url;
    let Some(written) = from.url else {
        let url = default.clone();
        return Ok(Source::Zip { url, hosts: None });
    };
    let url: BaseUrl = written.parse().or_else(|error| {
        refuse(
            Reason::SuiteSourceNotAllowed,
            format!("The suite's url {error}."),
        )
    })?;
    if matches!(place, Place::Local) {
        return Ok(Source::Zip { url, hosts: None });
    }
    let mut hosts = vec![HostPattern::of(default)];
    hosts.extend(config.suites.hosts.iter().cloned());
    if hosts.iter().any(|pattern| pattern.matches(&url)) {
        let hosts = Some(hosts);
        return Ok(Source::Zip { url, hosts });
    }
    let (host, hosts) = (url.host(), list(&hosts));
    refuse(
        Reason::SuiteSourceNotAllowed,
        format!(
            "Suites may not be downloaded from {host} (allowed: {hosts}). Put the suite in a ConfigMap, or add {host} to suites.hosts in Assay's config."
        ),
    )
}

#[cfg(test)]
mod tests;
