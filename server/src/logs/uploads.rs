//! The runs whose logs this replica has yet to upload, so that no reader is told that such a log is gone.

use parking_lot::Mutex;

/// A run's id stands here once for each of its logs.
#[derive(Default)]
pub struct Uploads(Mutex<Vec<String>>);

/// Dropping it ends the upload.
pub struct Upload<'a>(&'a Uploads, &'a str);

impl Uploads {
    pub fn begin<'a>(&'a self, run_id: &'a str) -> Upload<'a> {
        self.0.lock().push(run_id.into());
        Upload(self, run_id)
    }

    pub fn has(&self, run_id: &str) -> bool {
        self.0.lock().iter().any(|id| id == run_id)
    }

    pub fn run_ids(&self) -> Vec<String> {
        self.0.lock().clone()
    }
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        let mut run_ids = self.0.0.lock();
        run_ids.iter().position(|id| id == self.1).map(|at| run_ids.swap_remove(at));
    }
}
