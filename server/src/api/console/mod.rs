//! The console: pages that are rendered here from the service's answers, with the caller's own rights.
//!
//! The templates are in `server/templates/`, and the style and scripts in `server/assets/`. The scripts fetch the page
//! again to keep it current, and call the REST API for the log, Cancel and Rerun.

mod assets;
mod chart;
mod clusters;
mod failures;
mod filters;
mod frame;
mod jobs;
mod lists;
mod login;
mod manifest;
mod overview;
mod queues;
mod refusals;
mod routes;
mod run;
mod shared;
mod show;
mod timeline;

pub use self::shared::Console;
