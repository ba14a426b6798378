//! What to try after the common failures.

/// The first row that has any of its words in the summary gives the hint.
const HINTS: [(&[&str], &str); 8] = [
    (
        &["java.lang.OutOfMemoryError"],
        "A JVM ran out of memory. Raise the memory of the driver, or of the executors if a task failed, or collect less.",
    ),
    (
        &["Max number of executor failures", "ExecutorLostFailure"],
        "Executors keep dying. Read one's log or describe its pod, and check their memory and their image.",
    ),
    (
        &["Failed to load class", "load main class", "ClassNotFoundException", "NoClassDefFoundError"],
        "Check the class's name, and that its jar is in the image or among the job's dependencies.",
    ),
    (&["ModuleNotFoundError", "ImportError"], "Check that the module is in the image or among the job's Python files."),
    (
        &["can't open file", "FileNotFound", "NoSuchFileException", "PATH_NOT_FOUND"],
        "Check the path, and that whatever writes it has finished. A local file must be in the image or on a volume.",
    ),
    (&["AnalysisException"], "Spark cannot resolve the query. Check its tables, columns and types."),
    (
        &["KubernetesClientException"],
        "The driver's call to Kubernetes failed. Check its service account's rights, and the namespace's quota.",
    ),
    (
        &["NoSuchMethodError", "UnsupportedClassVersionError"],
        "The job was built for another version of Spark, Scala, Java or a library than the image has.",
    ),
];

pub fn hint(summary: &str) -> Option<&'static str> {
    HINTS.iter().find(|(words, _)| words.iter().any(|words| summary.contains(words))).map(|(_, hint)| *hint)
}
