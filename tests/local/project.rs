//! The files that ship beside the code agree with it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use assay::api::manifest::Manifest;
use assay::api::{crds, yaml};
use assay::config::Config;
use assay::plan::{Place, Steps, resolve};

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect()
}

#[test]
fn the_committed_crds_are_those_of_the_types() {
    for folder in ["crds", "charts/assay/files"] {
        assert_eq!(files(folder, "yaml").len(), crds().len());
        for crd in crds() {
            let path = Path::new(folder).join(format!("{}.yaml", crd.spec.names.plural));
            let is_current = fs::read_to_string(&path).unwrap() == yaml::to_string(&crd).unwrap();
            assert!(is_current, "{} is stale: run `make crds`", path.display());
        }
    }
}

/// They name real hosts, so they are planned and not run.
#[test]
fn every_example_is_allowed_by_the_built_in_configuration() {
    let mut manifest = Manifest::default();
    for path in files("examples", "yaml") {
        manifest.read(&fs::read(path).unwrap()).unwrap();
    }
    assert_eq!(manifest.resources.len(), 4);
    let config = Config::load(None).unwrap();
    for step in manifest.resources.iter().flat_map(Steps::steps) {
        resolve(&step.spec, &config, Place::Namespace("team")).unwrap();
    }
}

#[test]
fn the_demo_runs_every_step_and_one_does_not_pass() {
    let mut demo = Command::new(env!("CARGO_BIN_EXE_assay"));
    let folder = tempfile::tempdir().unwrap();
    demo.current_dir(&folder).env_clear();
    let output = demo.args(["demo", "--once"]).output().unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    let (said, log) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(output.status.success() && !log.contains("WARN"), "{log}");
    let told = ["*passed*", "*did not pass*"].map(|verdict| said.matches(verdict).count());
    assert_eq!(told, [3, 1], "{said}");
}

#[test]
fn a_module_imports_only_those_above_it() {
    let order = "text api config results plan runner report import local operator radiator sim cli";
    let order = Vec::from_iter(order.split(' '));
    for (rank, module) in order.iter().enumerate() {
        let mut barred = Vec::from_iter(order[rank + 1..].iter().map(|it| format!("crate::{it}")));
        match *module {
            "plan" | "runner" => barred.push("Api::<".to_owned()),
            "operator" => {
                barred.extend(["crate::local", "translator::", "trapi::"].map(String::from))
            }
            _ => {}
        }
        let entries = walkdir::WalkDir::new(format!("src/{module}")).into_iter();
        let paths = entries.flatten().map(|entry| entry.into_path());
        for path in paths.filter(|path| path.extension().is_some_and(|it| it == "rs")) {
            let source = fs::read_to_string(&path).unwrap();
            let (code, _) = source
                .split_once("#[cfg(test)]\nmod tests")
                .unwrap_or((&source, ""));
            let grouped = code
                .split("crate::{")
                .skip(1)
                .flat_map(|rest| rest.split('}').next());
            let grouped = grouped
                .flat_map(|names| names.split(','))
                .map(|name| format!("crate::{}", name.trim()));
            for used in grouped.chain([code.to_owned()]) {
                let found = barred.iter().find(|barred| used.contains(*barred));
                assert_eq!(found, None, "{}", path.display());
            }
        }
    }
}
