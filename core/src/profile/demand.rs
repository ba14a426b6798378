//! The most that a manifest can ask of the cluster. Where it spells a setting in several ways, the largest counts.

use serde_json::Value;
use sparkgate_text::quoted;

use super::{
    quantity::{MIB, quantity},
    settings::{Found, Settings, found},
};
use crate::adapter::{PodLayout, dotted, mebibytes};

/// Spark's own defaults.
const EXECUTORS: f64 = 2.0;
const HEAP: f64 = 1024.0 * MIB;
const MIN_OVERHEAD: f64 = 384.0 * MIB;
const JVM_OVERHEAD: f64 = 0.1;
const OTHER_OVERHEAD: f64 = 0.4;

/// A number, and the fields that it comes from. It has none if it is a default.
#[derive(Clone, Debug, Default)]
pub struct Amount {
    pub value: f64,
    pub fields: Vec<String>,
}

/// The error says why the amount cannot be known.
pub type Measured = Result<Amount, String>;

#[derive(Clone, Copy, PartialEq)]
pub enum Resource {
    Cores,
    Memory,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Driver,
    Executor,
}

impl Amount {
    fn of(value: f64) -> Self {
        Self { value, fields: Vec::new() }
    }

    fn plus(mut self, other: Self) -> Self {
        self.value += other.value;
        self.fields.extend(other.fields);
        self
    }

    fn max(self, other: Self) -> Self {
        if other.value > self.value { other } else { self }
    }
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

fn size(text: &str) -> Option<f64> {
    Some(mebibytes(text)? * MIB)
}

/// The largest of the values, unless there is none.
fn most(all: impl IntoIterator<Item = Found>, read: fn(&str) -> Option<f64>) -> Result<Option<Amount>, String> {
    let amount = |Found { field, text }| match read(&text) {
        Some(value) => Ok(Amount { value, fields: vec![field] }),
        None => Err(format!("{field} is {}, which cannot be read as an amount", quoted(&text))),
    };
    Ok(all.into_iter().map(amount).collect::<Result<Vec<_>, _>>()?.into_iter().reduce(Amount::max))
}

/// A container that the manifest describes.
struct Container<'a> {
    field: String,
    value: &'a Value,
    /// It ends before the others begin.
    runs_first: bool,
}

impl Settings<'_> {
    pub fn executors(&self) -> Measured {
        let mut counts = Vec::from_iter(self.layout.counts.iter().filter_map(|field| self.at(field)));
        if !self.layout.is_sized_by_spark {
            return Ok(most(counts, number)?.unwrap_or_default());
        }
        counts.extend(self.all("spark.executor.instances"));
        if let Some(Found { field, .. }) = self.switch("spark.dynamicAllocation.enabled") {
            let bound = |which: &str| self.all(&format!("spark.dynamicAllocation.{which}Executors"));
            if bound("max").is_empty() {
                return Err(format!("{field} is on, and there is no maxExecutors to bound it"));
            }
            counts.extend(["initial", "min", "max"].map(bound).concat());
        }
        Ok(most(counts, number)?.unwrap_or(Amount::of(EXECUTORS)))
    }

    /// In cores, or in bytes.
    pub fn one_pod(&self, role: Role, resource: Resource) -> Measured {
        self.check_template_is_here(role)?;
        let name = if resource == Resource::Cores { "cpu" } else { "memory" };
        // A limit stands in for a request that is left out. Memory is taken up to its limit in any case.
        let asked_in = |field: &str, holder: &Value| {
            let at = |part: &str| found(format!("{field}.resources.{part}.{name}"), &holder["resources"][part][name]);
            let limit = at("limits").filter(|_| resource == Resource::Memory || at("requests").is_none());
            Ok::<_, String>(most(at("requests").into_iter().chain(limit), quantity)?.unwrap_or_default())
        };
        let mut own = match resource {
            _ if !self.layout.is_sized_by_spark => Amount::default(),
            Resource::Cores => self.spark_cores(role)?,
            Resource::Memory => self.spark_memory(role)?,
        };
        let (mut beside, mut before) = (Amount::default(), Amount::default());
        let (template, main) = (self.pod(role).template, self.spark_container(role));
        for Container { field, value, runs_first } in self.containers(role) {
            let asked = asked_in(&field, value)?;
            if main.is_some_and(|main| std::ptr::eq(main, value)) {
                own = own.max(asked);
            } else if runs_first {
                before = before.max(asked);
            } else {
                beside = beside.plus(asked);
            }
        }
        let whole = asked_in(&dotted(template), self.manifest.pointer(template).unwrap_or(&Value::Null))?;
        Ok(own.plus(beside).max(before).max(whole))
    }

    pub fn images(&self) -> Result<Vec<Found>, String> {
        let mut images = self.all("spark.kubernetes.container.image");
        for role in [Role::Driver, Role::Executor] {
            self.check_template_is_here(role)?;
            images.extend(self.of_role(role, "spark.kubernetes.{}.container.image"));
            let containers = self.containers(role).into_iter();
            images.extend(containers.filter_map(|it| found(format!("{}.image", it.field), &it.value["image"])));
        }
        Ok(images)
    }

    fn pod(&self, role: Role) -> &PodLayout {
        if role == Role::Driver { &self.layout.driver } else { &self.layout.executor }
    }

    /// The role's name takes the place of `{}` in the key.
    fn of_role(&self, role: Role, key: &str) -> Vec<Found> {
        self.all(&key.replace("{}", if role == Role::Driver { "driver" } else { "executor" }))
    }

    fn check_template_is_here(&self, role: Role) -> Result<(), String> {
        match self.of_role(role, "spark.kubernetes.{}.podTemplateFile").first() {
            Some(Found { field, .. }) => {
                Err(format!("{field} names a file that the gateway cannot read; put the template into the manifest"))
            }
            None => Ok(()),
        }
    }

    fn containers(&self, role: Role) -> Vec<Container<'_>> {
        let pod = self.pod(role);
        let extras = pod.extras.into_iter().flat_map(|extras| [(extras, "sidecars"), (extras, "initContainers")]);
        let mut all = Vec::new();
        for (holder, list) in [(pod.template, "containers"), (pod.template, "initContainers")].into_iter().chain(extras)
        {
            let items = self.manifest.pointer(holder).and_then(|holder| holder[list].as_array());
            all.extend(items.into_iter().flatten().enumerate().map(|(at, value)| Container {
                field: format!("{}.{list}[{at}]", dotted(holder)),
                runs_first: list == "initContainers" && value["restartPolicy"] != "Always",
                value,
            }));
        }
        all
    }

    /// The container of the template that Spark runs in: the one that is named, or else the first.
    fn spark_container(&self, role: Role) -> Option<&Value> {
        let containers = self.manifest.pointer(self.pod(role).template)?["containers"].as_array()?;
        let chosen = self.of_role(role, "spark.kubernetes.{}.podTemplateContainerName");
        containers.iter().find(|it| chosen.iter().any(|name| it["name"] == name.text)).or(containers.first())
    }

    fn spark_cores(&self, role: Role) -> Measured {
        let cores = most(self.of_role(role, "spark.{}.cores"), quantity)?.unwrap_or(Amount::of(1.0));
        Ok(cores.max(most(self.of_role(role, "spark.kubernetes.{}.request.cores"), quantity)?.unwrap_or_default()))
    }

    fn spark_memory(&self, role: Role) -> Measured {
        let setting = |key: &str| most(self.of_role(role, key), size);
        let heap = setting("spark.{}.memory")?.unwrap_or(Amount::of(HEAP));
        let factors =
            [self.of_role(role, "spark.{}.memoryOverheadFactor"), self.all("spark.kubernetes.memoryOverheadFactor")];
        let factor = most(factors.concat(), number)?;
        let factor = factor.unwrap_or(Amount::of(if self.is_on_jvm() { JVM_OVERHEAD } else { OTHER_OVERHEAD }));
        let least = setting("spark.{}.minMemoryOverhead")?.unwrap_or(Amount::of(MIN_OVERHEAD));
        let by_factor = Amount { value: (heap.value / MIB * factor.value).floor() * MIB, ..factor }.max(least);
        let mut sum = heap.plus(setting("spark.{}.memoryOverhead")?.unwrap_or(by_factor));
        if role == Role::Executor {
            sum = sum.plus(setting("spark.executor.pyspark.memory")?.unwrap_or_default());
        }
        if role == Role::Executor && self.switch("spark.memory.offHeap.enabled").is_some() {
            // Here a bare number is bytes.
            let off_heap = most(self.all("spark.memory.offHeap.size"), |text| number(text).or_else(|| size(text)))?;
            sum = sum.plus(off_heap.unwrap_or_default());
        }
        let limit = self.pod(role).extras.and_then(|extras| self.at(&format!("{extras}/memoryLimit")));
        Ok(sum.max(most(limit, |text| number(text).or_else(|| size(text)))?.unwrap_or_default()))
    }

    fn is_on_jvm(&self) -> bool {
        let spec = &self.manifest["spec"];
        let file = spec["mainApplicationFile"].as_str().unwrap_or_default().to_lowercase();
        let is_script =
            spec["type"] == "Python" || spec["type"] == "R" || file.ends_with(".py") || file.ends_with(".r");
        !is_script && spec["pyFiles"].is_null() && spec["sparkRFiles"].is_null()
    }
}
