//! The cause of a driver's failure: the one line that an engineer would look for. It never changes a verdict.

mod finder;
mod hints;
#[cfg(test)]
mod tests;

use sparkgate_text::brief;

pub use self::finder::Finder;

/// Spark 4.1 can put the exception that ends a driver here, with its stack trace.
pub const ANNOTATION: &str = "spark.exit-exception";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cause {
    /// The job's own words, so it is as private as its log.
    pub summary: String,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Annotation,
    TerminationMessage,
    Log,
}

impl Cause {
    /// What a pod itself says of its end.
    pub fn stated(annotation: Option<&str>, termination_message: Option<&str>) -> Option<Self> {
        // For a Python job, Spark knows only that Python has exited.
        let annotation = annotation.filter(|text| !text.contains("SparkUserAppException"));
        let annotated = annotation.and_then(|trace| Finder::read(&format!("{}{trace}", finder::UNCAUGHT)));
        let written = || termination_message.map(|text| Finder::read(text).unwrap_or_else(|| brief(text)));
        let cause = |source| move |summary: String| (!summary.is_empty()).then_some(Self { summary, source });
        annotated.and_then(cause(Source::Annotation)).or_else(|| written().and_then(cause(Source::TerminationMessage)))
    }

    /// What to try, for the common failures.
    pub fn hint(&self) -> Option<&'static str> {
        hints::hint(&self.summary)
    }
}
