//! The cluster that a name or a run is in.

/// The name of the cluster that has the slots.
pub const HOME: &str = "home";

/// The default is home.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site {
    /// Its SparkTarget's name.
    pub target: String,
    /// The context of the targets' kubeconfig that has led to it. With this it is found after its SparkTarget has gone.
    pub context: String,
    /// The UID of its namespace `kube-system`. Names and contexts can come to mean another cluster, and this cannot.
    pub uid: String,
}

impl Site {
    pub fn is_home(&self) -> bool {
        self.uid.is_empty()
    }

    /// Whether both are one cluster, under whatever names.
    pub fn is(&self, other: &Self) -> bool {
        self.uid == other.uid
    }

    pub fn name(&self) -> &str {
        if self.is_home() { HOME } else { &self.target }
    }
}
