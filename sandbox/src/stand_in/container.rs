//! What runs in a pod of the stand-in node: a simulation, or for a driver a real local Spark. Both have a log.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader, Write},
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use super::{job::PREFIX, pods::strings};
use crate::process::Process;

/// What a driver would run. A stand-in operator passes it to the node as JSON, in an annotation.
#[derive(Default, Serialize, Deserialize)]
pub struct Program {
    pub file: String,
    pub main_class: Option<String>,
    pub py_files: Vec<String>,
    pub jars: Vec<String>,
    pub arguments: Vec<String>,
    pub conf: Value,
    pub env: Value,
}

impl Program {
    pub fn annotation() -> String {
        format!("{PREFIX}program")
    }

    fn start(&self, spark_home: &Path, folder: &Path) -> Result<Process> {
        let local = |file: &str| {
            let path = file.strip_prefix("local://").or(file.strip_prefix("file://")).unwrap_or(file);
            path.strip_prefix("/opt/spark/").map_or(path.into(), |inside| spark_home.join(inside).display().to_string())
        };
        let mut command = Process::command(spark_home.join("bin/spark-submit"));
        command.current_dir(folder).env("HOME", folder).envs(strings(&self.env));
        command.env("SPARK_HOME", spark_home).env("SPARK_LOCAL_IP", "127.0.0.1").env("PYTHONUNBUFFERED", "1");
        let mut conf = strings(&self.conf);
        let is_for_a_cluster = |key: &str| {
            ["spark.kubernetes.", "spark.dynamicAllocation.", "spark.submit.deployMode"]
                .iter()
                .any(|it| key.starts_with(it))
        };
        conf.retain(|key, _| !is_for_a_cluster(key));
        let fixed = [
            ("spark.master", "local[2]"),
            ("spark.driver.bindAddress", "127.0.0.1"),
            ("spark.driver.host", "127.0.0.1"),
            ("spark.ui.enabled", "false"),
        ];
        conf.extend(fixed.map(|(key, value)| (key.into(), value.into())));
        conf.insert("spark.local.dir".into(), folder.display().to_string());
        Process::start(command.args(self.submit_arguments(&conf, local)), &folder.join("output"))
    }

    /// What spark-submit needs to run it. `locate` says where a file is.
    pub fn submit_arguments(&self, conf: &BTreeMap<String, String>, locate: impl Fn(&str) -> String) -> Vec<String> {
        let mut options: Vec<_> = conf.iter().map(|(key, value)| ("--conf", format!("{key}={value}"))).collect();
        options.extend(self.main_class.clone().map(|class| ("--class", class)));
        for (flag, files) in [("--py-files", &self.py_files), ("--jars", &self.jars)] {
            let files: Vec<String> = files.iter().map(|file| locate(file)).collect();
            options.extend((!files.is_empty()).then(|| (flag, files.join(","))));
        }
        let options = options.into_iter().flat_map(|(flag, value)| [flag.into(), value]);
        options.chain([locate(&self.file)]).chain(self.arguments.clone()).collect()
    }
}

pub struct Container {
    pub started: Instant,
    /// Its log, with a timestamp and a space before each line.
    pub log: PathBuf,
    writer: Mutex<(File, Timestamp)>,
    spark: Mutex<Option<Spark>>,
    ended: AtomicBool,
}

struct Spark {
    process: Process,
    output: BufReader<File>,
    line: Vec<u8>,
    terminated: bool,
}

impl Container {
    /// `folder` must not exist yet.
    pub fn new(folder: &Path) -> Result<Self> {
        std::fs::create_dir(folder)?;
        let log = folder.join("log");
        let writer = Mutex::new((File::create(&log)?, Timestamp::UNIX_EPOCH));
        Ok(Self { started: Instant::now(), log, writer, spark: Mutex::default(), ended: AtomicBool::new(false) })
    }

    pub fn run_spark(&self, program: &Program, spark_home: &Path) -> Result<()> {
        let folder = self.log.with_file_name("");
        let process = program.start(spark_home, &folder)?;
        let output = BufReader::new(File::open(folder.join("output"))?);
        *self.spark.lock() = Some(Spark { process, output, line: Vec::new(), terminated: false });
        Ok(())
    }

    pub fn is_real(&self) -> bool {
        self.spark.lock().is_some()
    }

    pub fn print(&self, line: impl AsRef<[u8]>) {
        let (file, time) = &mut *self.writer.lock();
        *time = Timestamp::now().max(*time + SignedDuration::from_nanos(1));
        let line = line.as_ref();
        if let Err(error) = file
            .write_all(&[format!("{time:.9} ").as_bytes(), line.strip_suffix(b"\n").unwrap_or(line), b"\n"].concat())
        {
            tracing::error!("cannot write {}: {error}", self.log.display());
        }
    }

    /// Moves Spark's new output to the log, and returns its exit code once it has one.
    pub fn poll_spark(&self) -> Option<i32> {
        let mut spark = self.spark.lock();
        let spark = spark.as_mut()?;
        let status = spark.process.exit_status().ok().flatten();
        while spark.output.read_until(b'\n', &mut spark.line).is_ok_and(|read| read > 0)
            || (status.is_some() && !spark.line.is_empty())
        {
            if spark.line.ends_with(b"\n") || status.is_some() {
                self.print(std::mem::take(&mut spark.line));
            }
        }
        status.map(|status| status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
    }

    /// SIGTERM once, or SIGKILL.
    pub fn stop_spark(&self, kill: bool) {
        if let Some(spark) = self.spark.lock().as_mut()
            && (!std::mem::replace(&mut spark.terminated, true) || kill)
            && spark.process.exit_status().is_ok_and(|status| status.is_none())
        {
            let _ = spark.process.signal(if kill { Signal::KILL } else { Signal::TERM });
        }
    }

    /// Closes the log, after a last line if this is the first call.
    pub fn end(&self, last_line: Option<String>) {
        last_line.filter(|_| !self.has_ended()).into_iter().for_each(|line| self.print(line));
        self.ended.store(true, Ordering::SeqCst);
    }

    pub fn has_ended(&self) -> bool {
        self.ended.load(Ordering::SeqCst)
    }
}
