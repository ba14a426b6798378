//! How a simulated job behaves. A manifest says so in its driver's annotations, so a real operator passes it on.

use std::{collections::BTreeMap, time::Duration};

pub const PREFIX: &str = "sandbox.sparkgate.dev/";

#[derive(Clone, Debug)]
pub struct Job {
    /// `submit-takes`: how long spark-submit runs before it creates the driver.
    pub submit_takes: Duration,
    /// `driver-late`: how long after a successful submission the driver appears.
    pub driver_late: Option<Duration>,
    /// `runs-for`
    pub runs_for: Duration,
    /// It has `runs-for`, so it is simulated also by a node that has a real Spark.
    pub stays_simulated: bool,
    /// `log-lines`: how many numbered lines it prints as it starts.
    pub log_lines: usize,
    /// `log-width`: how many bytes of padding each of those has.
    pub log_width: usize,
    /// `stop-takes`: how long a deleted pod lingers.
    pub stop_takes: Duration,
    /// `exit-codes`: one for each execution; the last repeats.
    pub exit_codes: Vec<i32>,
    /// `stop-exit-code`: the exit code after SIGTERM.
    pub stop_exit_code: i32,
    /// `ignores-sigterm`: it runs on until it is killed at the end of its grace.
    pub ignores_sigterm: bool,
    /// `fills`: a folder into which it writes 2 MiB as it starts.
    pub fills: Option<String>,
    /// `befalls`: something that happens to the node, and stops the running driver. It can be set at any time.
    pub befalls: Option<Mishap>,
    /// `manual`: the node binds and removes the pod, and leaves its status to someone else.
    pub manual: bool,
    /// `unschedulable`: the scheduler's message for a pod that it never binds. With none, it writes nothing.
    pub unschedulable: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mishap {
    DeadSandbox,
    /// The node runs short of disk.
    Pressure,
    /// A critical pod needs the driver's place.
    CriticalPod,
    /// The kubelet restarts, and no longer admits the pod.
    Refusal,
}

impl Job {
    pub fn from_annotations(annotations: &BTreeMap<String, String>) -> Self {
        let text = |name: &str| annotations.get(&format!("{PREFIX}{name}"));
        let duration = |name: &str| text(name).and_then(|text| humantime::parse_duration(text).ok());
        let codes = |name: &str| {
            text(name).and_then(|text| text.split(',').map(|code| code.trim().parse().ok()).collect::<Option<Vec<_>>>())
        };
        Self {
            submit_takes: duration("submit-takes").unwrap_or(Duration::from_millis(300)),
            driver_late: duration("driver-late"),
            runs_for: duration("runs-for").unwrap_or(Duration::from_secs(5)),
            stays_simulated: text("runs-for").is_some(),
            log_lines: text("log-lines").and_then(|text| text.parse().ok()).unwrap_or(2),
            log_width: text("log-width").and_then(|text| text.parse().ok()).unwrap_or(0),
            stop_takes: duration("stop-takes").unwrap_or(Duration::from_secs(2)),
            exit_codes: codes("exit-codes").unwrap_or_else(|| vec![0]),
            stop_exit_code: codes("stop-exit-code").map_or(143, |codes| codes[0]),
            ignores_sigterm: text("ignores-sigterm").is_some(),
            fills: text("fills").cloned(),
            befalls: text("befalls").and_then(|text| clap::ValueEnum::from_str(text, false).ok()),
            manual: text("manual").is_some(),
            unschedulable: text("unschedulable").cloned(),
        }
    }

    /// `execution` counts from 0.
    pub fn exit_code(&self, execution: usize) -> i32 {
        self.exit_codes[execution.min(self.exit_codes.len() - 1)]
    }

    /// A shell script that behaves so on a real node.
    pub fn script(&self, pod: &str, execution: usize) -> String {
        let (runs, stops) = (self.runs_for.as_secs_f64(), self.stop_takes.as_secs_f64());
        let (code, stop_code, lines) = (self.exit_code(execution), self.stop_exit_code, self.log_lines);
        let fill = self.fills.as_ref().map(|folder| format!("head -c 2M /dev/zero >'{folder}/filler'"));
        let steps = [
            "end() { echo exiting with code $1; exit $1; }".into(),
            if self.ignores_sigterm {
                "trap '' TERM".into()
            } else {
                format!("trap 'sleep {stops}; end {stop_code}' TERM")
            },
            format!("echo {pod} is simulated: no Spark code runs"),
            format!("seq -f \"line %.0f `yes é | head -n {} | tr -d '\\n'`\" {lines}", self.log_width / 2),
            fill.unwrap_or_default(),
            format!("sleep {runs} & wait; end {code}"),
        ];
        steps.join("\n")
    }
}
