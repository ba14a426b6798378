//! A run's status as it changes: a line for each change and, on a terminal, a moving one beneath them.

use std::{io::Write, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};
use sparkgate_proto::Run;

use super::output::{Stream, cause_lines, status_line_for};

pub struct Progress {
    /// It draws nothing unless standard error is a terminal.
    bar: ProgressBar,
    stream: Stream,
    shown: Option<Run>,
}

impl Progress {
    pub fn new(stream: Stream) -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::new_spinner().with_style(style);
        bar.enable_steady_tick(Duration::from_millis(120));
        Self { bar, stream, shown: None }
    }

    /// For writing to the terminal beside it.
    pub fn bar(&self) -> ProgressBar {
        self.bar.clone()
    }

    pub fn show(&mut self, run: &Run) -> std::io::Result<()> {
        let executors = run.executors.map(|it| format!(", executors: {} running, {} pending", it.running, it.pending));
        self.bar.set_message(format!(
            "{}/{} is {}{}",
            run.namespace,
            run.name,
            run.state,
            executors.unwrap_or_default()
        ));
        let status = |run: &Run| (run.state, run.stale, run.reason.clone(), run.message.clone());
        if self.shown.replace(run.clone()).is_some_and(|shown| status(&shown) == status(run)) {
            return Ok(());
        }
        let line = status_line_for(run, self.stream) + &cause_lines(run);
        self.bar.suspend(|| match self.stream {
            Stream::Out => writeln!(std::io::stdout(), "{line}"),
            Stream::Error => writeln!(std::io::stderr(), "{line}"),
        })
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
