//! Finds the exception that ended a driver, in one pass over its log and in constant memory.
//!
//! A log is full of exceptions that ended nothing: tasks that were retried, and the noise of the shutdown. Those come
//! under a log record. The one that counts is printed bare, by Python's interpreter or the JVM.

use std::sync::LazyLock;

use regex_lite::Regex;
use sparkgate_text::brief;

pub const UNCAUGHT: &str = "Exception in thread \"main\" ";
const TRACEBACK: &str = "Traceback (most recent call last):";
/// How an exception is announced that has ended only a destructor, another thread, or a request to PySpark's own server.
const HARMLESS: [&str; 3] = ["Exception ignored", "Exception in thread ", "Exception occurred during processing"];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The start of a log record, in log4j's usual layouts, as JSON, or from Python's logging. It captures the level.
static RECORD: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:[\[{]?\d.{0,45}?\b|\{.{0,60}?\b|\[)?(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b"));
/// The last line of a traceback.
static PYTHON_EXCEPTION: LazyLock<Regex> = LazyLock::new(|| regex(r"^[A-Za-z_][\w.<>]*(:|$)"));
/// What spark-submit and Python say when they cannot begin, which has no stack trace.
static CANNOT_BEGIN: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^(Error: (Failed to load|Could not find or load main) class|Error occurred during initialization of VM",
        r"|\S*python[\d.]*: can't open file|(Syntax|Indentation|Tab)Error: )"
    ))
});

#[derive(Default)]
pub struct Finder {
    summary: Option<String>,
    /// What the summary was before Py4J's wrapper, in case that wraps nothing of use.
    before_wrapper: Option<String>,
    /// The exception's message begins on the next line, as that of a syntax error in SQL does.
    awaits_message: bool,
    /// The lines now belong to an exception that nobody caught.
    is_in_uncaught: bool,
    /// A traceback has begun, and whether it is that of an uncaught exception.
    traceback: Option<bool>,
    /// The last line has announced a traceback that ends nothing, such as a destructor's.
    is_harmless_next: bool,
    /// Spark has said why it stops itself, so all that follows comes of that.
    is_settled: bool,
}

impl Finder {
    /// The summary of a whole text.
    pub fn read(text: &str) -> Option<String> {
        let mut finder = Self::default();
        text.lines().for_each(|line| finder.push(line));
        finder.summary
    }

    pub fn summary(&self) -> Option<&str> {
        self.summary.as_deref()
    }

    pub fn push(&mut self, line: &str) {
        let line = line.trim_end();
        if self.is_settled || line.is_empty() || line.starts_with([' ', '\t']) {
            return;
        }
        let is_harmless = std::mem::take(&mut self.is_harmless_next);
        let level = RECORD.captures(&line[..line.floor_char_boundary(80)]).and_then(|it| it.get(1));
        let is_message = level.is_none() && std::mem::take(&mut self.awaits_message);
        if line == TRACEBACK {
            self.traceback = Some(!is_harmless);
        } else if let Some(level) = level {
            self.push_record(level.as_str(), line);
        } else if line.ends_with(TRACEBACK) {
            // A task's traceback, within the JVM's stack trace.
            self.is_in_uncaught |= line.starts_with(UNCAUGHT);
            self.traceback = Some(self.is_in_uncaught);
        } else if let Some(exception) = line.strip_prefix(UNCAUGHT) {
            self.found(exception);
        } else if let Some(deeper) = line.strip_prefix("Caused by: ").or(line.strip_prefix(": ")) {
            // The second is how Py4J adds the JVM's exception to Python's.
            if self.is_in_uncaught {
                self.found(deeper);
            }
        } else if let Some(summary) = self.summary.as_mut().filter(|_| is_message) {
            *summary = brief(&format!("{summary} {line}"));
        } else if let Some(is_uncaught) = self.traceback.take_if(|_| PYTHON_EXCEPTION.is_match(line)) {
            self.is_in_uncaught = false;
            if is_uncaught {
                self.found(line);
            }
        } else if CANNOT_BEGIN.is_match(line) || line.starts_with("java.lang.OutOfMemoryError") {
            self.found(line);
        } else if HARMLESS.iter().any(|words| line.starts_with(words)) {
            (self.is_harmless_next, self.is_in_uncaught) = (true, false);
            if let Some(at) = line.find("java.lang.OutOfMemoryError") {
                self.found(&line[at..]);
            }
        } else if line.starts_with("During handling of") || line.starts_with("The above exception was") {
            // The next traceback is one more of the same chain.
            self.is_harmless_next = !self.is_in_uncaught;
        }
    }

    fn push_record(&mut self, level: &str, line: &str) {
        // Py4J logs the loss of its connection to a JVM that is going down.
        self.is_harmless_next = ["Exception while sending command", "Error while receiving", "Error while sending"]
            .iter()
            .any(|words| line.contains(words));
        if let Some(at) = line.find("Max number of executor failures") {
            self.found(line[at..].split('"').next().unwrap_or_default());
            self.is_settled = true;
        } else if line.contains("DAGScheduler") && line.contains("Job ") && line.contains(" finished: ") {
            // The program has survived whatever came before.
            *self = Self::default();
        } else if !matches!(level, "TRACE" | "DEBUG" | "INFO") {
            // Standard error can cut into a stack trace on standard output, but only these levels bring one of their own.
            self.is_in_uncaught = false;
            self.traceback = if line.ends_with(TRACEBACK) { Some(false) } else { self.traceback };
        }
    }

    fn found(&mut self, exception: &str) {
        let aftermath = ["SparkContext was shut down", "stopped SparkContext", "SparkUserAppException"];
        let is_aftermath = aftermath.iter().any(|words| exception.contains(words));
        let before_wrapper = self.before_wrapper.take();
        if is_aftermath {
            self.summary = before_wrapper.or(self.summary.take());
        } else {
            let before = self.summary.replace(brief(exception));
            self.before_wrapper = before.filter(|_| exception.starts_with("py4j."));
            self.awaits_message = exception.ends_with(':');
            // The JVM has died under Python, and has said why.
            if exception.contains("Py4JNetworkError") || exception.contains("Py4JError:") {
                self.summary = self.before_wrapper.take().or(self.summary.take());
            }
        }
        self.is_in_uncaught = !is_aftermath;
    }
}
