//! Assay runs tests against shared environments, one at a time, and reports what happened.
//!
//! The modules are listed from the bottom up: each imports only those before it.

pub mod text;

pub mod api;

pub mod config;

pub mod results;

pub mod plan;

pub mod runner;

pub mod report;

pub mod import;

pub mod local;

pub mod operator;

pub mod radiator;

pub mod sim;

pub mod cli;
