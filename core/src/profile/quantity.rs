//! Kubernetes' quantities, as numbers that are exact enough to compare with a limit.

pub const MIB: f64 = 1024.0 * 1024.0;

pub fn quantity(text: &str) -> Option<f64> {
    let binary =
        ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(unit, power)| (unit, 1024f64.powi(power)));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    let mut units = binary.chain(decimal.map(|(unit, power)| (unit, 1000f64.powi(power))));
    let amount =
        units.find_map(|(unit, factor)| Some(text.trim().strip_suffix(unit)?.parse::<f64>().ok()? * factor))?;
    (amount.is_finite() && amount >= 0.0).then_some(amount)
}

pub fn show_cores(cores: f64) -> String {
    ((cores * 1000.0).round() / 1000.0).to_string()
}

pub fn show_bytes(bytes: f64) -> String {
    if bytes < 1024.0 * MIB {
        format!("{}Mi", (bytes / MIB).ceil())
    } else {
        format!("{}Gi", (bytes / MIB / 1024.0 * 100.0).ceil() / 100.0)
    }
}
